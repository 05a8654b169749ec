"""Programs at the stated limits. Each runs in a process with caps on memory and processor time."""

import pytest

PRELUDE = """
import resource
import numpy as np
import scipy.sparse as sp
import fibril as fb

def cap(seconds, mebibytes):
    mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    used = sum(resource.getrusage(resource.RUSAGE_SELF)[:2])
    resource.setrlimit(resource.RLIMIT_AS, (mapped + (mebibytes << 20),) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (int(used) + 1 + seconds,) * 2)

def tree(pattern, count, sign="+", first=0):
    '''Balanced, so that its depth is no obstacle.'''
    if count == 1:
        return pattern.format(first, first + 1)
    half = count // 2
    left, right = tree(pattern, half, sign, first), tree(pattern, count - half, sign, first + half)
    return f"({left}{sign}{right})"

def indices(count):
    return ",".join(f"i{number}" for number in range(count))

def named(count, operand):
    return {f"x{number}": operand for number in range(count)}

x = np.ones(5000)
"""

#: The arguments of `compute`, by a part of the message that refuses them.
PAST_LIMITS = {
    "1048576 bytes": "'t = 1' + ' ' * 2**20",
    "16384 names, numbers and operators": "'t = ' + tree('1', 200_000)",
    "nested over 256": "'t = ' + '(' * 10**6",
    "256 deep": "'t = ' + '-' * 10**6 + '1'",
    "split it into statements": "'t = 1' + '+1' * 500_000",
    "32768 tensors": "';'.join(f'x{n} = 1' for n in range(32769))",
    "32768 indices": "';'.join(f'y{n} = x(i,j)' for n in range(16385)), x=np.eye(2)",
    "512 indices": "'t = ' + tree('x(i{0})', 513), x=x",
    "64 modes": "f'Y({indices(65)}) = ' + tree('x(i{0})', 65), x=[1.0]",
}

#: The arguments of `compute`, and the sum of the result.
WITHIN_LIMITS = {
    "bytes": ("'t = 1' + ' ' * (2**20 - 5)", 1),
    "depth": ("'y(i) = ' + 'abs(' * 254 + 'x(i)' + ')' * 254, x=x", 5000),
    "tensors": ("'y(i) = ' + tree('x{0}(i)', 1023), **named(1023, x)", 1023 * 5000),
    "rank": ("f'Y({indices(64)}) = x({indices(64)}) + 1', x=np.ones([2] * 9 + [1] * 55)", 1024),
    "statements": (
        "';'.join(f'x{n + 1}(i) = x{n}(i) * x{n}(i)' for n in range(5000)), x0=x",
        5000,
    ),
}
SLOW_WITHIN_LIMITS = {
    "terms": ("'y(i) = ' + tree('x(i) * {1}', 3276), x=x", 5000 * 3276 * 3277 // 2),
    "instructions": ("'y(i) = ' + tree('tanh(x(i) + 99 + {0})', 600), x=x", 5000 * 600),
    "indices": ("'t = ' + tree('x(i{0},i{1})', 511, '*'), x=np.eye(3)", 3),
    "sparse operands": (
        "'Y(i,j) = ' + tree('x{0}(i,j)', 1023), **named(1023, sp.eye_array(300, format='csr'))",
        1023 * 300,
    ),
}


def run_capped(python, seconds, mebibytes, lines):
    script = f"{PRELUDE}\ncap({seconds}, {mebibytes})\n{lines}"
    return python(script, FIBRIL_CACHE_DIR="/dev/null", FIBRIL_NUM_THREADS=1)


def refusal_of(arguments):
    return f"try: fb.compute({arguments})\nexcept ValueError as e: print(str(e).splitlines()[0])\n"


def sum_of(arguments):
    return f"print(fb.compute({arguments}).to_coo()[1].sum())\n"


def test_programs_past_the_limits_are_refused_quickly(python):
    printed = run_capped(python, 3, 256, "".join(map(refusal_of, PAST_LIMITS.values())))
    for expected, message in zip(PAST_LIMITS, printed.splitlines(), strict=True):
        assert expected in message


@pytest.mark.full
def test_a_kernel_too_large_for_llvm_is_refused(python):
    lines = refusal_of("'y(i) = ' + tree('tanh(x(i) + {0})', 2700), x=x")
    assert "200000 instructions" in run_capped(python, 10, 1024, lines)


def test_programs_just_inside_the_limits_run(python):
    lines = "".join(sum_of(arguments) for arguments, _ in WITHIN_LIMITS.values())
    printed = run_capped(python, 10, 1024, lines)
    assert list(map(float, printed.split())) == [total for _, total in WITHIN_LIMITS.values()]


@pytest.mark.full
@pytest.mark.parametrize("name", SLOW_WITHIN_LIMITS)
def test_the_slowest_programs_to_compile(python, name):
    arguments, total = SLOW_WITHIN_LIMITS[name]
    assert float(run_capped(python, 60, 2048, sum_of(arguments))) == total
