"""An optional cross-check of every updater that torch.optim also has. It needs PyTorch:

python tests/libupdaters/compare_with_optim.py build/release/lib/libndupdaters.so
"""

import sys
from pathlib import Path
from typing import Any

import torch

sys.path.append(str(Path(__file__).parents[2] / "examples/plugins/python"))
from nd_updaters import Library, Updater  # noqa: E402

STEPS = 1000
# Our name and settings; theirs, with ND4J's defaults where PyTorch's differ.
CASES: list[tuple[str, dict[str, float], str, dict[str, Any]]] = [
    ("sgd", {}, "SGD", {}),
    ("sgd", {"momentum": 0.8}, "SGD", {"momentum": 0.8}),
    ("nesterovs", {}, "SGD", {"momentum": 0.9, "nesterov": True}),
    ("adagrad", {}, "Adagrad", {"eps": 1e-6}),
    ("rmsprop", {}, "RMSprop", {"alpha": 0.95}),
    ("adadelta", {}, "Adadelta", {"rho": 0.95}),
    ("adam", {}, "Adam", {}),
    ("adamw", {}, "AdamW", {}),
    ("amsgrad", {}, "Adam", {"amsgrad": True}),
    ("adamax", {}, "Adamax", {}),
    ("nadam", {}, "NAdam", {}),
    ("radam", {}, "RAdam", {}),
    ("muon", {}, "Muon", {}),
]


def difference(ours: Updater, make_theirs: Any, options: dict[str, Any]) -> float:
    """How far apart the two end, as a part of the way that PyTorch's parameters went."""
    torch.manual_seed(0)
    start = torch.randn(24, 10, dtype=torch.float64)
    mine, other = start.clone(), start.clone()
    theirs = make_theirs([other], **options)
    for step in range(STEPS):
        rate = 0.01 * 0.999**step
        theirs.param_groups[0]["lr"] = rate
        ours.set("learning_rate", rate)
        gradient = torch.randn_like(start)
        ours.step([mine.numpy()], [gradient.numpy()])
        other.grad = gradient
        theirs.step()
    return float((mine - other).norm() / (other - start).norm())


def main(library: str) -> int:
    nd = Library(library)
    torch.set_default_dtype(torch.float64)  # NAdam keeps a product in the default dtype
    failures = 0
    for name, settings, their_name, options in CASES:
        for decay in (0, 0.05):
            ours = Updater(nd, name, weight_decay=decay, **settings)
            gap = difference(
                ours, getattr(torch.optim, their_name), options | {"weight_decay": decay}
            )
            # PyTorch orthogonalises in bf16.
            agrees = gap < (0.05 if name == "muon" else 1e-10)
            failures += not agrees
            print(f"{name:10} decay {decay:<5} {gap:.1e} {'ok' if agrees else 'DIFFERS'}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
