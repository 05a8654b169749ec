"""Lloyd's k-means on dense or sparse rows. The distances to the centres are never stored whole."""

import numpy as np

import fibril as fb

STEP = """
    nearest(i) = argmin(c, sum(k, (X(i,k) - C(c,k)) ** 2))
    total(nearest(i):size(C,0), k) = X(i,k)
    count(nearest(i):size(C,0)) = 1
    moved(c,k) = where(count(c) > 0, total(c,k) / max(count(c), 1), C(c,k))
"""


def k_means(X: object, centres: np.ndarray, steps: int) -> np.ndarray:
    for _ in range(steps):
        centres = fb.compute(STEP, X=X, C=centres).to_numpy().astype(centres.dtype)
    return centres


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    points = rng.standard_normal((3000, 8)) + 4 * np.eye(8)[rng.integers(0, 5, 3000)]
    expected = points[:5]
    for _ in range(10):
        labels = ((points[:, None] - expected) ** 2).sum(2).argmin(1)
        expected = np.stack([points[labels == c].mean(0) for c in range(5)])
    np.testing.assert_allclose(k_means(points, points[:5], 10), expected)
    print(f"clusters of {np.bincount(labels)} points")
