"""The count, mean, standard deviation and maximum of values by group."""

import numpy as np

import fibril as fb


def summarise(group: np.ndarray, value: np.ndarray, groups: int) -> list[np.ndarray]:
    program = """
        count(g(e):n) = 1
        total(g(e):n) = v(e)
        average(k) = total(k) / count(k)
        squares(g(e):n) = (v(e) - average(g(e))) ** 2
        deviation(k) = sqrt(squares(k) / count(k))
        largest(g(e):n) max= v(e)
    """
    outputs = ("count", "average", "deviation", "largest")
    results = fb.compute(program, g=group, v=value, n=groups, outputs=outputs)
    return [result.to_numpy() for result in results]


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    shop, price = rng.integers(0, 12, 50_000), rng.gamma(2, 10, 50_000)
    summary = summarise(shop, price, 12)
    for found, function in zip(summary, (len, np.mean, np.std, np.max), strict=True):
        np.testing.assert_allclose(found, [function(price[shop == own]) for own in range(12)])
    print(f"mean prices: {summary[1].round(1)}")
