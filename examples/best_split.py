"""Find the best split of a gradient-boosted tree's node, from prefix sums of its histograms."""

import numpy as np

import fibril as fb

samples, features, bins, penalty = 5000, 12, 32, 1.0
rng = np.random.default_rng(0)
binned = rng.integers(bins, size=(samples, features))
label = rng.random(samples) < np.where(binned[:, 7] > 20, 0.8, 0.3)

# The logistic loss's derivatives, at the predictions of the trees so far.
predicted = rng.uniform(0.4, 0.6, samples)
gradient, hessian = predicted - label, predicted * (1 - predicted)

# With a sparse indicator of each sample's bins, a histogram is a product.
sample, feature = np.indices(binned.shape).reshape(2, -1)
member = fb.from_coo(
    [sample, feature, binned.ravel()], np.ones(binned.size), (samples, features, bins)
)
histograms = [
    fb.compute("S(f,b) = M(i,f,b) * v(i)", M=member, v=values, format="dense")
    for values in (gradient, hessian)
]

# A split sends bins 0 to b left, and the rest right. Two scans price every split at once.
left = [fb.scan.cumsum(histogram, axis=1) for histogram in histograms]
right = [fb.scan.cumsum(each, axis=1, exclusive=True, reverse=True) for each in histograms]
gains = fb.compute(
    """
    split(f,b) = GL(f,b) ** 2 / (HL(f,b) + penalty) + GR(f,b) ** 2 / (HR(f,b) + penalty)
    whole(f,b) = (GL(f,b) + GR(f,b)) ** 2 / (HL(f,b) + HR(f,b) + penalty)
    gain(f,b) = (split(f,b) - whole(f,b)) / 2
    """,
    GL=left[0],
    HL=left[1],
    GR=right[0],
    HR=right[1],
    penalty=penalty,
).to_numpy()
best_feature, best_bin = np.unravel_index(gains.argmax(), gains.shape)


def score(chosen: np.ndarray) -> float:
    return gradient[chosen].sum() ** 2 / (hessian[chosen].sum() + penalty)


# Trying each split on the samples themselves gives the same gains, and finds the planted one.
for f, b in np.ndindex(features, bins):
    goes_left = binned[:, f] <= b
    expected = (score(goes_left) + score(~goes_left) - score(np.full(samples, True))) / 2
    np.testing.assert_allclose(gains[f, b], expected, atol=1e-9)
np.testing.assert_equal((best_feature, best_bin), (7, 20))
print(f"split feature {best_feature} after bin {best_bin}, for a gain of {gains.max():.1f}")
