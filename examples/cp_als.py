"""Recover the factors of a sparse low-rank tensor by alternating least squares."""

import numpy as np

import fibril as fb

rng = np.random.default_rng(0)
shape, rank = (60, 50, 40), 4
planted = [rng.normal(size=(size, rank)) * (rng.random((size, rank)) < 0.25) for size in shape]
dense = np.einsum("ir,jr,kr->ijk", *planted)
X = fb.tensor(dense, format="csf")

# Each update needs the tensor times the other two factors (MTTKRP). One copy of X serves all three.
mttkrp = {
    "A": ("M(i,r) = X(i,j,k) * B(j,r) * C(k,r)", "BC"),
    "B": ("M(j,r) = X(i,j,k) * A(i,r) * C(k,r)", "AC"),
    "C": ("M(k,r) = X(i,j,k) * A(i,r) * B(j,r)", "AB"),
}

# Start from each unfolding's leading singular vectors.
factors = {}
for mode, name in enumerate("ABC"):
    unfolding = np.moveaxis(dense, mode, 0).reshape(shape[mode], -1)
    factors[name] = np.linalg.svd(unfolding, full_matrices=False).U[:, :rank]

for _ in range(50):
    for name, (program, others) in mttkrp.items():
        fixed = {other: factors[other] for other in others}
        product = fb.compute(program, X=X, format="dense", **fixed)
        gram = fb.einsum("ir,is,jr,js->rs", *[factors[other] for other in sorted(2 * others)])
        factors[name] = np.linalg.solve(gram, np.asarray(product).T).T  # solves are NumPy's job

np.testing.assert_allclose(np.einsum("ir,jr,kr->ijk", *factors.values()), dense, atol=1e-6)
print(f"recovered {rank} components of {X}")
