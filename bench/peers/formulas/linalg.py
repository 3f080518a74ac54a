"""The peers' side of the product and factorisation workloads."""

from registry import formula

formula("matmul")(lambda xp, a, b: a @ b)
formula("gram")(lambda xp, x: x.T @ x)
formula("einsum")(lambda xp, a, b, subscripts: xp.einsum(subscripts, a, b))
formula("einsum", "numpy")(lambda np, a, b, subscripts: np.einsum(subscripts, a, b, optimize=True))

# JAX would leave out the vectors that the formula drops, and it computes in f32 by default.
EAGER = ("numpy", "torch")
formula("svd", *EAGER)(lambda xp, a: xp.linalg.svd(a, full_matrices=False)[1])
formula("eigh", *EAGER)(lambda xp, a: xp.linalg.eigh(a)[0])
formula("qr", *EAGER)(lambda xp, a: xp.linalg.qr(a)[1])
formula("cholesky", *EAGER)(lambda xp, a: xp.linalg.cholesky(a))
formula("inv", *EAGER)(lambda xp, a: xp.linalg.inv(a))
formula("det", *EAGER)(lambda xp, a: xp.linalg.det(a))
formula("solve", *EAGER)(lambda xp, a, b: xp.linalg.solve(a, b))
