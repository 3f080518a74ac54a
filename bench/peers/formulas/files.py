"""The peers' side of loading from files."""

import atexit
import os
import tempfile
from typing import Any

from registry import Function, prepared


def temporary(suffix: str) -> str:
    descriptor, path = tempfile.mkstemp(suffix)
    os.close(descriptor)
    atexit.register(os.remove, path)
    return path


@prepared("load_npy", "numpy")
def load_npy(np: Any, a: Any) -> Function:
    path = temporary(".npy")
    np.save(path, a)
    return lambda: np.load(path)


@prepared("load_npz", "numpy")
def load_npz(np: Any, a: Any) -> Function:
    path = temporary(".npz")
    np.savez(path, a)
    return lambda: np.load(path)["arr_0"]


@prepared("load_safetensors", "numpy")
def load_safetensors(np: Any, a: Any) -> Function:
    try:
        from safetensors.numpy import load_file, save_file
    except ImportError as error:
        raise NotImplementedError from error
    path = temporary(".safetensors")
    save_file({"a": a}, path)
    return lambda: load_file(path)["a"]


@prepared("load_csv", "numpy")
def load_csv(np: Any, a: Any) -> Function:
    path = temporary(".csv")
    np.savetxt(path, a, fmt="%s", delimiter=",")  # the shortest digits, as nd writes them
    return lambda: np.loadtxt(path, delimiter=",")
