"""Updater steps: torch.optim, fused where it can be, and optax under jit with donated buffers."""

import functools
from typing import Any

from registry import Function, prepared

Settings = dict[str, Any]


def torch_optimiser(torch: Any, name: str, weights: list[Any], s: Settings) -> Any:
    optim = torch.optim
    shared = {"lr": s["learning_rate"], "weight_decay": s["weight_decay"]}
    if "beta1" in s:
        shared["betas"] = (s["beta1"], s["beta2"])
    if "epsilon" in s:
        shared["eps"] = s["epsilon"]
    kind, options = {
        "sgd": (optim.SGD, {"fused": True}),
        "nesterovs": (optim.SGD, {"momentum": s.get("momentum"), "nesterov": True, "fused": True}),
        "adagrad": (optim.Adagrad, {"fused": True}),
        "rmsprop": (optim.RMSprop, {"alpha": s.get("rms_decay")}),
        "adadelta": (optim.Adadelta, {"rho": s.get("rho")}),
        "adam": (optim.Adam, {"fused": True}),
        "adamw": (optim.AdamW, {"fused": True}),
        "amsgrad": (optim.Adam, {"amsgrad": True, "fused": True}),
        "adamax": (optim.Adamax, {}),
        "nadam": (optim.NAdam, {}),
        "radam": (optim.RAdam, {}),
        "muon": (optim.Muon, {}),
    }[name]
    return kind(weights, **shared, **options)


def torch_step(name: str, torch: Any, *arrays: Any, **settings: Any) -> Function:
    weights = list(arrays[::2])
    for each, gradient in zip(weights, arrays[1::2], strict=True):
        each.grad = gradient
    optimiser = torch_optimiser(torch, name, weights, settings)

    def step() -> Any:
        if "clip_global_norm" in settings:
            torch.nn.utils.clip_grad_norm_(weights, settings["clip_global_norm"])
        optimiser.step()
        return weights[0]

    return step


def optax_transform(name: str, s: Settings) -> Any:
    import optax

    rate, epsilon = s["learning_rate"], s.get("epsilon")
    make: Function = {
        "sgd": lambda: optax.sgd(rate),
        "nesterovs": lambda: optax.sgd(rate, s["momentum"], nesterov=True),
        "rmsprop": lambda: optax.rmsprop(rate, s["rms_decay"], epsilon, eps_in_sqrt=False),
        "adadelta": lambda: optax.adadelta(rate, s["rho"], epsilon),
        "adam": lambda: optax.adam(rate),
        "adamw": lambda: optax.adamw(rate, weight_decay=s["weight_decay"]),
        "amsgrad": lambda: optax.amsgrad(rate),
        "adamax": lambda: optax.adamax(rate),
        "adabelief": lambda: optax.adabelief(rate, eps=epsilon, eps_root=epsilon),
        "radam": lambda: optax.radam(rate),
        "lion": lambda: optax.lion(rate, weight_decay=0),
    }[name]
    if "clip_global_norm" in s:
        return optax.chain(optax.clip_by_global_norm(s["clip_global_norm"]), make())
    return make()


def jax_step(name: str, _: Any, *arrays: Any, **settings: Any) -> Function:
    import jax
    import optax

    transform = optax_transform(name, settings)
    weights, gradients = list(arrays[::2]), list(arrays[1::2])
    state = transform.init(weights)

    @functools.partial(jax.jit, donate_argnums=(0, 1))
    def update(weights: Any, state: Any, gradients: Any) -> Any:
        updates, state = transform.update(gradients, state, weights)
        return optax.apply_updates(weights, updates), state

    def step() -> Any:
        nonlocal weights, state
        weights, state = update(weights, state, gradients)
        return weights[0]

    return step


@prepared("adam_rows", "torch")
def sparse_adam(torch: Any, table: Any, indices: Any, rows: Any, **settings: Any) -> Function:
    optimiser = torch.optim.SparseAdam([table], settings["learning_rate"])

    def step() -> Any:
        table.grad = torch.sparse_coo_tensor(
            indices[None], rows, table.shape, check_invariants=False
        )
        optimiser.step()
        return table

    return step


# optax's adagrad and nadam have other formulas, and PyTorch has no adabelief or lion.
BOTH = "sgd nesterovs rmsprop adadelta adam adamw amsgrad adamax radam".split()
for op in [*BOTH, "adagrad", "nadam", "muon"]:
    prepared(op, "torch")(functools.partial(torch_step, op))
for op in [*BOTH, "adabelief", "lion"]:
    prepared(op, "jax")(functools.partial(jax_step, op))
