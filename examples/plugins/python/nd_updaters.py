"""nd's updaters on NumPy arrays, through ctypes. Run it to fit a small model:

    python nd_updaters.py build/release/lib/libndupdaters.so [UPDATER [PLUGIN]]

For a PyTorch model pass `p.detach().numpy()` and `p.grad.numpy()`, which share its memory.
"""

import ctypes
import sys
from collections.abc import Sequence
from ctypes import POINTER, byref, c_char_p, c_double, c_int32, c_int64, c_void_p

import numpy as np

ABI_VERSION = 1
ERROR, SKIPPED = -1, 1
DTYPES = {np.dtype("float32"): 1, np.dtype("float64"): 2, np.dtype("float16"): 3}


class Buffer(ctypes.Structure):
    """nd_buffer."""

    _fields_ = [
        ("data", c_void_p),
        ("dtype", c_int32),
        ("rank", c_int32),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
    ]


def describe(array: np.ndarray) -> Buffer:
    """The array as an nd_buffer, without a copy."""
    if array.dtype not in DTYPES or any(stride % array.itemsize for stride in array.strides):
        raise TypeError(f"nd steps aligned float16, float32 or float64 arrays, not {array.dtype}")
    extents = c_int64 * array.ndim
    strides = extents(*(stride // array.itemsize for stride in array.strides))
    shape = extents(*array.shape)
    return Buffer(array.ctypes.data, DTYPES[array.dtype], array.ndim, shape, strides)


class Library:
    """libndupdaters."""

    def __init__(self, path: str) -> None:
        self.c = ctypes.CDLL(path)
        self.c.nd_last_error.restype = c_char_p

    def check(self, status: int) -> int:
        if status == ERROR:
            raise RuntimeError(self.c.nd_last_error().decode(errors="replace"))
        return status

    def load_plugin(self, path: str) -> None:
        self.check(self.c.nd_load_plugin(path.encode()))


class Updater:
    """Any registered updater, by name."""

    def __init__(self, nd: Library, name: str, **settings: float) -> None:
        self.nd = nd
        self.handle = c_void_p()
        nd.check(nd.c.nd_updater_create(ABI_VERSION, name.encode(), byref(self.handle)))
        for setting, value in settings.items():
            self.set(setting, value)

    def __del__(self) -> None:
        self.nd.c.nd_updater_destroy(self.handle)

    def set(self, setting: str, value: float) -> None:
        self.nd.check(self.nd.c.nd_updater_set(self.handle, setting.encode(), c_double(value)))

    def step(self, parameters: Sequence[np.ndarray], gradients: Sequence[np.ndarray]) -> bool:
        """Updates the parameters in place. False if skip_nonfinite skipped the step."""
        if len(parameters) != len(gradients) or not all(p.flags.writeable for p in parameters):
            raise ValueError("each array of parameters must be writeable and have a gradient")
        buffers = Buffer * len(parameters)
        values, slopes = buffers(*map(describe, parameters)), buffers(*map(describe, gradients))
        status = self.nd.c.nd_updater_step(self.handle, values, slopes, c_int64(len(parameters)))
        return self.nd.check(status) != SKIPPED


def main(library: str, name: str = "adam", plugin: str | None = None) -> None:
    nd = Library(library)
    if plugin:
        nd.load_plugin(plugin)
    updater = Updater(nd, name, learning_rate=0.02, clip_global_norm=5)

    rng = np.random.default_rng(0)
    x = rng.standard_normal((256, 8), dtype=np.float32)
    y = x @ rng.standard_normal((8, 3), dtype=np.float32) + 1
    weights, bias = np.zeros((8, 3), np.float32), np.zeros((1, 3), np.float32)
    for step in range(501):
        error = x @ weights + bias - y
        if step % 100 == 0:
            print(f"step {step:3}: mean squared error {np.mean(error**2):.6f}")
        updater.step([weights, bias], [x.T @ error / len(x), error.mean(0, keepdims=True)])


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
