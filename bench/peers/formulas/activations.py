"""The peers' side of the activation and loss workloads."""

import functools
import importlib
from typing import Any

from registry import Function, formula, prepared

OTHER_NAMES = {"swish": "silu", "gelu_tanh": "gelu"}


def torch_activation(torch: Any, name: str) -> Function:
    options = {"approximate": "tanh"} if name == "gelu_tanh" else {}
    return functools.partial(getattr(torch.nn.functional, OTHER_NAMES.get(name, name)), **options)


def jax_activation(name: str) -> Function:
    options = {"approximate": name == "gelu_tanh"} if name.startswith("gelu") else {}
    return functools.partial(getattr(jax().nn, OTHER_NAMES.get(name, name)), **options)


def jax() -> Any:
    return importlib.import_module("jax")


prepared("activation", "torch")(
    lambda torch, z, name: functools.partial(torch_activation(torch, name), z)
)
formula("activation", "jax")(lambda jnp, z, name: jax_activation(name)(z))
formula("activation_backward", "jax")(
    lambda jnp, z, gradient, name: jax().vjp(jax_activation(name), z)[1](gradient)[0]
)


@formula("activation", "numpy")
def numpy_activation(np: Any, z: Any, name: str) -> Any:
    if name not in ("relu", "tanh"):
        raise NotImplementedError
    return np.maximum(z, 0) if name == "relu" else np.tanh(z)


@formula("activation_backward", "torch")
def torch_backward(torch: Any, z: Any, gradient: Any, name: str) -> Any:
    """Calls the backward kernels directly, which spares PyTorch its autograd engine."""
    if name == "relu":
        return torch.ops.aten.threshold_backward(gradient, z, 0)
    return getattr(torch.ops.aten, f"{OTHER_NAMES.get(name, name)}_backward")(gradient, z)


formula("softmax", "torch")(lambda torch, z, axis: z.softmax(axis))
formula("softmax", "jax")(lambda jnp, z, axis: jax().nn.softmax(z, axis))
formula("log_softmax", "torch")(lambda torch, z, axis: z.log_softmax(axis))
formula("log_softmax", "jax")(lambda jnp, z, axis: jax().nn.log_softmax(z, axis))
formula("masked_softmax", "torch")(
    lambda torch, z, mask, axis: torch.where(mask, z, -torch.inf).softmax(axis)
)
formula("masked_softmax", "jax")(lambda jnp, z, mask, axis: jax().nn.softmax(z, axis, where=mask))


def add_loss(name: str, in_torch: Function, in_jax: Function) -> None:
    """Registers the masked mean, and its gradient, of two functions that score each example."""

    @formula(f"masked_{name}", "torch")
    def torch_loss(torch: Any, z: Any, labels: Any, mask: Any) -> Any:
        with torch.enable_grad():
            leaf = z.detach().requires_grad_()
            score = (in_torch(torch.nn.functional, leaf, labels) * mask).sum() / mask.sum()
            return score.detach(), torch.autograd.grad(score, leaf)[0]

    @formula(f"masked_{name}", "jax")
    def jax_loss(jnp: Any, z: Any, labels: Any, mask: Any) -> Any:
        def score(leaf: Any) -> Any:
            return (in_jax(jnp, leaf, labels) * mask).sum() / mask.sum()

        return jax().value_and_grad(score)(z)


add_loss(
    "sparse_mcxent",
    lambda f, z, y: f.cross_entropy(z, y, reduction="none"),
    lambda jnp, z, y: jax().nn.logsumexp(z, 1) - jnp.take_along_axis(z, y[:, None], 1)[:, 0],
)
add_loss(
    "mcxent",
    lambda f, z, y: f.cross_entropy(z, y, reduction="none"),
    lambda jnp, z, y: -(y * jax().nn.log_softmax(z, 1)).sum(1),
)
add_loss(
    "binary_xent",
    lambda f, z, y: f.binary_cross_entropy_with_logits(z, y, reduction="none").sum(1),
    lambda jnp, z, y: (jax().nn.softplus(z) - y * z).sum(1),
)
add_loss(
    "mse",
    lambda f, z, y: f.mse_loss(z, y, reduction="none").mean(1),
    lambda jnp, z, y: ((z - y) ** 2).mean(1),
)
