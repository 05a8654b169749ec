"""Run the classic parallel prefix sums and MatMulScan, and compare what each one counted."""

import numpy as np

from fibril.scan import matmul_scan

LEVELS = 12
N = 2**LEVELS
DISTANCES = [2**level for level in range(LEVELS)]
POSITIONS = np.arange(N)


class Machine:
    """A parallel machine that does any number of independent additions in one round."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values.copy()
        self.depth = 0
        self.additions = 0

    def add(self, targets: np.ndarray, sources: np.ndarray) -> None:
        self.values[targets] += self.values[sources]
        self.depth += 1
        self.additions += len(targets)


def sklansky(machine: Machine) -> None:
    for distance in DISTANCES:
        upper_halves = POSITIONS[(POSITIONS & distance) != 0]
        machine.add(upper_halves, upper_halves // distance * distance - 1)


def hillis_steele(machine: Machine) -> None:
    for distance in DISTANCES:
        machine.add(POSITIONS[distance:], POSITIONS[:-distance])


def upsweep(machine: Machine) -> None:
    for distance in DISTANCES:
        ends = POSITIONS[2 * distance - 1 :: 2 * distance]
        machine.add(ends, ends - distance)


def blelloch(machine: Machine) -> None:
    upsweep(machine)
    total, machine.values[-1] = machine.values[-1], 0
    for distance in reversed(DISTANCES):
        ends = POSITIONS[2 * distance - 1 :: 2 * distance]
        before = machine.values[ends]
        machine.add(ends, ends - distance)
        machine.values[ends - distance] = before
    # Its sums are exclusive. Moving them one place takes no addition.
    machine.values = np.append(machine.values[1:], total)


def brent_kung(machine: Machine) -> None:
    upsweep(machine)
    for distance in reversed(DISTANCES[:-1]):
        middles = POSITIONS[3 * distance - 1 :: 2 * distance]
        machine.add(middles, middles - distance)


def show(*cells: object) -> None:
    print(f"{cells[0]:<20}", *(f"{cell:>12}" for cell in cells[1:]))


x = np.random.default_rng(0).integers(-1000, 1000, N)
expected = np.cumsum(x)
print(f"{N} values; times are for a latency of 100")
show("method", "depth", "additions", "matmuls", "time, 1 unit", "64 units")

# Each one's depth and additions in closed form, to check the counts against.
for name, method, formulas in [
    ("Sklansky", sklansky, (LEVELS, N * LEVELS // 2)),
    ("Hillis-Steele", hillis_steele, (LEVELS, N * LEVELS - N + 1)),
    ("Blelloch", blelloch, (2 * LEVELS, 2 * (N - 1))),
    ("Brent-Kung", brent_kung, (2 * LEVELS - 1, 2 * N - LEVELS - 2)),
]:
    machine = Machine(x)
    method(machine)
    np.testing.assert_array_equal(machine.values, expected)
    np.testing.assert_equal((machine.depth, machine.additions), formulas)
    show(name, machine.depth, machine.additions)

for radix in (2, 4, 16, 64):
    sums, cost = matmul_scan(x, radix)
    np.testing.assert_array_equal(sums.to_numpy(), expected)
    times = (round(cost.time(latency=100, units=units)) for units in (1, 64))
    show(f"MatMulScan, s = {radix}", cost.depth, cost.additions, cost.matmuls, *times)
