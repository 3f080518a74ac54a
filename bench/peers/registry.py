"""How a file in formulas/ tells the Python peers what to compute.

Such a file is read by every peer's interpreter, so it imports a library only inside a function.
Inputs arrive in the order that the workload made them, and its parameters by name. A function that
raises NotImplementedError declines the row. If a peer has several for one op, the fastest counts.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PEERS = ("numpy", "torch", "jax")

Function = Callable[..., Any]


@dataclass(frozen=True)
class Entry:
    op: str
    peers: tuple[str, ...]
    function: Function
    is_prepared: bool


_entries: list[Entry] = []


def _decorator(
    op: str, peers: tuple[str, ...], is_prepared: bool
) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        _entries.append(Entry(op, peers or PEERS, function, is_prepared))
        return function

    return register


def formula(op: str, *peers: str) -> Callable[[Function], Function]:
    """Registers `function(xp, *inputs, **parameters)`, which returns an array or a tuple of them.

    `xp` is numpy, torch or jax.numpy. JAX compiles the function. By default it serves every peer.
    """
    return _decorator(op, peers, is_prepared=False)


def prepared(op: str, *peers: str) -> Callable[[Function], Function]:
    """Registers a function of the same arguments that sets up, and returns the call to time.

    That call takes no arguments and returns the results. For JAX, it is yours to compile.
    """
    return _decorator(op, peers, is_prepared=True)


def entries(peer: str) -> list[Entry]:
    """Everything that formulas/ offers for `peer`."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent / "formulas")]):
        importlib.import_module(f"formulas.{module.name}")
    return [entry for entry in _entries if peer in entry.peers]


def long_dtype_name(name: str) -> str:
    """NumPy's name for one of nd's dtypes."""
    kinds = {"f": "float", "i": "int", "u": "uint"}
    return kinds[name[0]] + name[1:] if name[0] in kinds else name
