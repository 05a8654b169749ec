"""Sort 32-bit keys a digit at a time, with prefix sums to say where each key goes."""

import numpy as np

import fibril as fb

BITS = 4
keys = np.random.default_rng(0).integers(0, 2**32, 20_000, dtype=np.uint32)
keys[::7] = keys[0]  # Equal keys show whether the sort is stable.

order = np.arange(len(keys))
for shift in range(0, 32, BITS):
    digit, has = fb.compute(
        """
        digit(i) = (key(i) >> shift) & mask
        has(i,d) = digit(i) == index(d)
        """,
        key=keys[order],
        shift=shift,
        mask=2**BITS - 1,
        extents={"d": 2**BITS},
        outputs=("digit", "has"),
    )
    # A key goes after all those with a smaller digit, and after the earlier ones with its own.
    smaller = fb.scan.cumsum(fb.compute("count(d) = has(i,d)", has=has), exclusive=True)
    earlier = fb.scan.cumsum(has, axis=0, exclusive=True)
    place = fb.compute(
        "place(i) = smaller(digit(i)) + earlier(i, digit(i))",
        smaller=smaller,
        earlier=earlier,
        digit=digit,
    )
    order[place.to_numpy()] = order.copy()

np.testing.assert_array_equal(order, np.argsort(keys, kind="stable"))
print(f"sorted {len(keys)} keys in {32 // BITS} passes, from {keys[order[0]]} to {keys[order[-1]]}")
