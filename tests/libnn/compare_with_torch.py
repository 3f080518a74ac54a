"""Compares nd's activations and losses with PyTorch's, where it has the same function.

Usage: python compare_with_torch.py build/release/bin/nd-nn-evaluate
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch.distributions import Categorical, Independent, MixtureSameFamily, Normal

EXAMPLES, OUTPUTS = 37, 12
TOLERANCES = {torch.float32: 2e-6, torch.float64: 1e-13}
Function = Callable[..., Any]

# nd's name: PyTorch's function, and the parameters that make nd's the same.
ACTIVATIONS: dict[str, tuple[Function, dict[str, float]]] = {
    "tanh": (torch.tanh, {}),
    "sigmoid": (torch.sigmoid, {}),
    "relu": (F.relu, {}),
    "relu6": (F.relu6, {}),
    "leakyrelu": (F.leaky_relu, {}),
    "rrelu": (F.rrelu, {}),
    "prelu": (lambda z: F.prelu(z, z.new_tensor([0.25])), {}),
    "thresholdedrelu": (lambda z: F.threshold(z, 1, 0), {}),
    "elu": (F.elu, {}),
    "selu": (F.selu, {}),
    # F.hardsigmoid's backward rounds its slope to f32.
    "hardsigmoid": (lambda z: F.relu6(z + 3) / 6, {"slope": 1 / 6}),
    "hardtanh": (F.hardtanh, {}),
    "softplus": (F.softplus, {}),
    "softsign": (F.softsign, {}),
    "swish": (F.silu, {}),
    "mish": (F.mish, {}),
    "gelu": (F.gelu, {}),
    "gelu_tanh": (lambda z: F.gelu(z, approximate="tanh"), {}),
    "softmax": (lambda z: z.softmax(0), {"axis": 0}),
    "logsoftmax": (lambda z: z.log_softmax(-1), {}),
}


def mixture_density(z: Any, y: Any) -> Any:
    logits, log_sigmas, means = z.split([3, 3, 6], dim=1)
    parts = Independent(Normal(means.reshape(-1, 3, 2), log_sigmas.exp().unsqueeze(2)), 1)
    return -MixtureSameFamily(Categorical(logits=logits), parts).log_prob(y).mean()


# nd's loss and activation: the kind of labels, PyTorch's mean score, and nd's parameters.
LOSSES: dict[str, tuple[str, Function, dict[str, float]]] = {
    "mse/tanh": ("fractions", lambda z, y: F.mse_loss(z.tanh(), y), {}),
    "mae/identity": ("fractions", F.l1_loss, {}),
    "huber/identity": ("fractions", lambda z, y: F.huber_loss(z, y, delta=2), {"delta": 2}),
    "mcxent/softmax": ("fractions", F.cross_entropy, {}),
    "sparse_mcxent/softmax": (
        "indices",
        lambda z, y: F.cross_entropy(z, y, label_smoothing=0.1),
        {"label_smoothing": 0.1},
    ),
    "binary_xent/sigmoid": (
        "fractions",
        lambda z, y: OUTPUTS * F.binary_cross_entropy_with_logits(z, y),
        {},
    ),
    "kld/softmax": (
        "fractions",
        lambda z, y: F.kl_div(z.log_softmax(1), y, reduction="batchmean"),
        {"clip": 0},
    ),
    "poisson/softplus": (
        "fractions",
        lambda z, y: OUTPUTS * F.poisson_nll_loss(F.softplus(z), y, log_input=False, eps=0),
        {},
    ),
    "cosineproximity/identity": ("fractions", lambda z, y: -F.cosine_similarity(z, y).mean(), {}),
    "mixturedensity/identity": ("points", mixture_density, {}),
}


def make_cases(dtype: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The requests for nd, and what PyTorch answers."""
    requests: dict[str, Any] = {}
    wanted: dict[str, Any] = {}
    shape = (EXAMPLES, OUTPUTS)

    def add(folder: str, z: Any, value: Any, upstream: Any, **given: Any) -> None:
        requests.update({f"{folder}/{key}": item for key, item in given.items()})
        requests[f"{folder}/z"] = z.detach()
        wanted[f"{folder}/value"] = value.detach()
        wanted[f"{folder}/gradient"] = torch.autograd.grad(value, z, upstream)[0]

    for name, (function, parameters) in ACTIVATIONS.items():
        z = (3 * torch.randn(shape, dtype=dtype)).requires_grad_()
        upstream = torch.randn(shape, dtype=dtype)
        requests[f"activation/{name}/upstream"] = upstream
        add(f"activation/{name}", z, function(z), upstream, **parameters)

    labels = {
        "fractions": torch.rand(shape, dtype=dtype),
        "indices": torch.randint(OUTPUTS, (EXAMPLES,)),
        "points": torch.randn(EXAMPLES, 2, dtype=dtype),
    }
    mask = torch.rand(EXAMPLES) < 0.7
    for name, (kind, function, parameters) in LOSSES.items():
        z = torch.randn(shape, dtype=dtype).requires_grad_()
        score = function(z[mask], labels[kind][mask])  # masking must equal deleting
        add(f"loss/{name}", z, score, None, labels=labels[kind], mask=mask, **parameters)
    return requests, wanted


def main() -> int:
    if len(sys.argv) != 2:
        print(__doc__, file=sys.stderr)
        return 2
    torch.manual_seed(0)
    failures = 0
    for dtype, tolerance in TOLERANCES.items():
        requests, wanted = make_cases(dtype)
        with tempfile.TemporaryDirectory() as folder:
            asked, answered = Path(folder, "requests.npz"), Path(folder, "answers.npz")
            np.savez(asked, **requests)
            subprocess.run([sys.argv[1], asked, answered], check=True)
            got = dict(np.load(answered))
        for key, value in wanted.items():
            error = float(np.abs(got[key] - value.numpy()).max()) / float(value.abs().max())
            agrees = error <= tolerance
            failures += not agrees
            print(f"{'ok  ' if agrees else 'FAIL'} {dtype} {key}: {error:.1e}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
