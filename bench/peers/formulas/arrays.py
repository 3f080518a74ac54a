"""The peers' side of the element-wise, reduction, indexing and random workloads."""

import functools
from typing import Any

from registry import Function, formula, long_dtype_name, prepared

formula("add")(lambda xp, a, b: a + b)
formula("add_row")(lambda xp, a, b: a + b)
formula("add_column")(lambda xp, a, b: a + b)
formula("add_transposed")(lambda xp, a, b: a + b.T)
formula("add_in_place", "numpy", "torch")(lambda xp, a, b: a.__iadd__(b))
formula("multiply")(lambda xp, a, b: a * b)
formula("multiply_add")(lambda xp, a, b, c: a * b + c)
formula("scale")(lambda xp, a: a * 2.5)
formula("divide")(lambda xp, a, b: a / b)
formula("pow")(lambda xp, a, b: a**b)
formula("greater")(lambda xp, a, b: a > b)
for name in ("exp", "tanh", "log", "sin", "sqrt", "maximum", "where"):
    prepared(name, "numpy", "torch")(
        lambda xp, *inputs, name=name: functools.partial(getattr(xp, name), *inputs)
    )
    formula(name, "jax")(lambda xp, *inputs, name=name: getattr(xp, name)(*inputs))

formula("copy", "numpy")(lambda np, a: a.copy(order="C"))
formula("copy", "torch")(lambda torch, a: a.clone(memory_format=torch.contiguous_format))
formula("copy", "jax")(lambda jnp, a: jnp.copy(a))
formula("copy_transposed", "numpy", "jax")(lambda xp, a: a.T.copy())
formula("copy_transposed", "torch")(lambda torch, a: a.T.contiguous())
formula("astype", "numpy", "jax")(lambda xp, a, dtype: a.astype(long_dtype_name(dtype)))
formula("astype", "torch")(lambda torch, a, dtype: a.to(getattr(torch, long_dtype_name(dtype))))

formula("bell")(lambda xp, a, b, c: xp.exp(-(a - b) * (a - b) / c))
formula("blend")(
    lambda xp, a, b, c: (0.9 * a + 0.1 * b) / (xp.sqrt(0.99 * c + 0.01 * (b * b)) + 1e-8)
)

formula("sum")(lambda xp, a, axis: a.sum(axis))
formula("mean")(lambda xp, a, axis: a.mean(axis))
formula("max")(lambda xp, a, axis: xp.amax(a, axis))
formula("argmax")(lambda xp, a, axis: a.argmax(axis))
formula("var")(lambda xp, a, axis: xp.var(a, axis, correction=1))
formula("norm2")(lambda xp, a, axis: xp.linalg.norm(a, axis=axis))
formula("cumsum")(lambda xp, a, axis: a.cumsum(axis))
formula("sort", "numpy", "jax")(lambda xp, a, axis: xp.sort(a, axis))
formula("sort", "torch")(lambda torch, a, axis: a.sort(axis).values)
formula("argsort")(lambda xp, a, axis: xp.argsort(a, axis=axis, stable=True))

formula("take", "numpy", "jax")(lambda xp, a, indices, axis: xp.take(a, indices, axis))
formula("take", "torch")(lambda torch, a, indices, axis: a.index_select(axis, indices))
formula("masked_select", "numpy", "torch")(lambda xp, a, mask: a[mask])
formula("masked_select", "numpy")(lambda np, a, mask: np.compress(mask, a))
formula("concat")(lambda xp, a, b, axis: xp.concatenate((a, b), axis))
formula("scatter_add", "torch")(lambda torch, a, indices, values: a.index_add_(0, indices, values))
formula("scatter_add", "jax")(lambda jnp, a, indices, values: a.at[indices].add(values))


@formula("scatter_add", "numpy")
def add_at(np: Any, a: Any, indices: Any, values: Any) -> Any:
    np.add.at(a, indices, values)
    return a


def draws(op: str, in_numpy: Function, in_torch: Function, in_jax: Function) -> None:
    formula(op, "torch")(in_torch)

    @prepared(op, "numpy")
    def seeded(np: Any, count: int) -> Function:
        return functools.partial(in_numpy, np.random.default_rng(1), count)

    @prepared(op, "jax")
    def keyed(jnp: Any, count: int) -> Function:
        import jax

        compiled = jax.jit(lambda key: in_jax(jax.random, key, (count,)))
        return functools.partial(compiled, jax.random.key(1))


draws(
    "normal",
    lambda generator, count: generator.standard_normal(count, "float32"),
    lambda torch, count: torch.randn(count),
    lambda random, key, shape: random.normal(key, shape),
)
draws(
    "uniform",
    lambda generator, count: generator.random(count, "float32"),
    lambda torch, count: torch.rand(count),
    lambda random, key, shape: random.uniform(key, shape),
)
draws(
    "integers",
    lambda generator, count: generator.integers(0, 1000, count, "int32"),
    lambda torch, count: torch.randint(1000, (count,), dtype=torch.int32),
    lambda random, key, shape: random.randint(key, shape, 0, 1000),
)
