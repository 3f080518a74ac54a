"""The peers' side of the convolution and pooling workloads."""

from typing import Any

from registry import Function, prepared

TO_LAST = (0, 2, 3, 1)
TO_FIRST = (0, 3, 1, 2)


def in_torch(op: str, forward: Function, has_backward: bool) -> None:
    """Registers `forward(functional, *operands, **options)` once for each memory format."""

    def prepare(
        torch: Any, arrays: Any, is_last: bool, any_format: int, **options: int
    ) -> Function:
        if is_last and not any_format:
            raise NotImplementedError
        layout = torch.channels_last if is_last else torch.contiguous_format
        operands = [a.clone(memory_format=layout) if a.ndim == 4 else a for a in arrays]
        if not has_backward:
            return lambda: forward(torch.nn.functional, *operands, **options)
        gradient = operands.pop()
        operands = [a.detach().requires_grad_() for a in operands]

        def call() -> Any:
            y = forward(torch.nn.functional, *operands, **options)
            return y, *torch.autograd.grad(y, operands, gradient)

        return call

    prepared(op, "torch")(lambda torch, *arrays, **named: prepare(torch, arrays, False, **named))
    prepared(op, "torch")(lambda torch, *arrays, **named: prepare(torch, arrays, True, **named))


class Transposed:
    """A result that is put back in NCHW order only when it is compared, outside the timing."""

    def __init__(self, array: Any, axes: tuple[int, ...]) -> None:
        self.array, self.axes = array, axes

    def block_until_ready(self) -> "Transposed":
        self.array.block_until_ready()
        return self

    def detach(self) -> Any:
        return self.array.transpose(self.axes)


def in_jax(op: str, forward: Function, has_backward: bool) -> None:
    """Registers `forward(lax, *operands, **options)`, which takes NHWC images and HWIO weights."""

    @prepared(op, "jax")
    def prepare(jnp: Any, x: Any, *rest: Any, any_format: int, **options: int) -> Function:
        import jax

        others = list(rest)
        gradient = others.pop() if has_backward else x
        parameters = [others[0].transpose(2, 3, 1, 0), others[1]] if others else []
        if any_format:
            x, gradient = x.transpose(TO_LAST), gradient.transpose(TO_LAST)

        def apply(images: Any, *weights: Any) -> Any:
            if any_format:
                return forward(jax.lax, images, *weights, **options)
            y = forward(jax.lax, images.transpose(TO_LAST), *weights, **options)
            return y.transpose(TO_FIRST)

        @jax.jit
        def compiled(dy: Any, *operands: Any) -> Any:
            y, backward = jax.vjp(apply, *operands)
            return (y, *backward(dy)) if has_backward else (y,)

        images = TO_FIRST if any_format else (0, 1, 2, 3)
        axes = (images, images, (3, 2, 0, 1), (0,))
        return lambda: list(map(Transposed, compiled(gradient, x, *parameters), axes))


def jax_convolution(
    lax: Any, x: Any, w: Any, b: Any, stride: int, padding: int, groups: int
) -> Any:
    sides = [(padding, padding)] * 2
    layouts = ("NHWC", "HWIO", "NHWC")
    return b + lax.conv_general_dilated(x, w, (stride, stride), sides, None, None, layouts, groups)


def jax_windows(
    lax: Any, x: Any, first: float, join: Any, kernel: int, stride: int, padding: int
) -> Any:
    sides = [(0, 0), (padding, padding), (padding, padding), (0, 0)]
    return lax.reduce_window(x, first, join, (1, kernel, kernel, 1), (1, stride, stride, 1), sides)


for name, backward in (("conv2d", False), ("conv2d_and_backward", True)):
    in_torch(name, lambda f, *operands, **options: f.conv2d(*operands, **options), backward)
    in_jax(name, jax_convolution, backward)

MAX, AVERAGE = "max_pool2d_and_backward", "avg_pool2d_and_backward"
in_torch(MAX, lambda f, x, kernel, **options: f.max_pool2d(x, kernel, **options), True)
in_torch(AVERAGE, lambda f, x, kernel, **options: f.avg_pool2d(x, kernel, **options), True)
in_jax(MAX, lambda lax, x, **o: jax_windows(lax, x, -float("inf"), lax.max, **o), True)
in_jax(AVERAGE, lambda lax, x, **o: jax_windows(lax, x, 0.0, lax.add, **o) / o["kernel"] ** 2, True)
