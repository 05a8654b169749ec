"""Ctrl-C and other signals in long calls. Processor time is compared, which load cannot stretch."""

import contextlib
import os
import signal
import time

import numpy as np
import pytest
import scipy.sparse as sp

import fibril as fb

RANDOM = np.random.default_rng(0)
#: Processor seconds for each thread, from the signal to the call's end. Checks are 0.1 apart.
ALLOWED = 0.5


def repeated(*shape, dtype=np.float32):
    """A large operand that takes no memory."""
    return np.broadcast_to(dtype(0.5), shape)


def heavy(term):
    """An expression that costs hundreds of cycles."""
    return "sin(" * 24 + term + ")" * 24


def sparse_triples():
    A = sp.random_array((3000, 3000), density=0.1, format="csr", rng=0)
    return fb.compile("t = sum(i, sum(j, sum(k, sum(l, sin(A(i,j) * A(k,l))))))", A=A)


def sparse_result():
    A = sp.random_array((1500, 1500), density=0.2, format="csr", rng=0)
    return fb.compile(f"C(i,k) = sum(j, {heavy('A(i,j) * A(j,k)')})", A=A)


def pipeline():
    program = f"b(y,x) = {heavy('I(y,x)')}\nc(y,x) = b(y,x) + b(y+1,x) + b(y,x+1)"
    kernel = fb.compile(program, I=np.ones((40_000, 700), np.float32))
    assert "pipeline" in kernel.explain("loops")
    return kernel


def recurrent():
    weights = np.zeros((4096, 1024), np.float32)
    layer = fb.nn.LSTM(weights[:, :1], weights)
    return lambda: layer(repeated(20_000, 1, 1))


def state_space(function, decay, inputs):
    x = repeated(1, 400_000, *decay[:1], *([1] if function is fb.scan.ssd else []))
    dt, mixing = repeated(1, 400_000, decay[0]), repeated(1, 400_000, *inputs)
    return lambda: function(x, dt, -repeated(*decay), mixing, mixing)


#: Each takes several seconds at least, and most would take minutes.
LONG_CALLS = {
    "one loop": lambda: fb.compile("t = sum(i, sin(x(i)))", x=repeated(10**11)),
    "long inner loop": lambda: fb.compile("y(i) = sum(j, sin(A(i,j)))", A=repeated(3, 10**11)),
    "short loops": lambda: fb.compile(
        "t = sum(i, sum(j, sum(k, sum(l, sin(x(i) + x(j) * x(k) + x(l))))))", x=repeated(500)
    ),
    "sparse nest": sparse_triples,
    "sparse result": sparse_result,
    "product": lambda: fb.compile("C(i,k) = A(i,j) * A(k,j)", A=repeated(1000, 10**6)),
    "scan": lambda: fb.compile(f"y(t) = cumsum(t, {heavy('x(t)')})", x=repeated(4 * 10**7)),
    "scan of channels": lambda: fb.compile(
        f"h(t,c) = h(t-1,c) + {heavy('x(t,c)')}", x=repeated(40_000, 1024)
    ),
    "pipeline": pipeline,
    "attention": lambda: lambda: fb.nn.attention(*[repeated(200_000, 64)] * 3),
    "recurrent": recurrent,
    "selective": lambda: state_space(fb.scan.selective, (32, 2048), (2048,)),
    "ssd": lambda: state_space(fb.scan.ssd, (2,), (1, 8192)),
    "interpreter": lambda: (
        lambda: fb.interpret("t = sum(i, sum(j, x(i) * x(j)))", x=np.ones(10**5))
    ),
}


@contextlib.contextmanager
def signal_after(seconds, handler):
    """The timer counts the processor time of all threads."""
    before = signal.signal(signal.SIGPROF, handler)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


QUICK = ["one loop", "sparse result", "product", "scan", "pipeline"]


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=() if name in QUICK else pytest.mark.full) for name in LONG_CALLS],
)
def test_a_long_call_stops_soon_and_the_next_works(name, threads):
    call = LONG_CALLS[name]()
    for delay in (0.01, 0.1):  # the first may find it compiling
        start = time.process_time()
        with pytest.raises(KeyboardInterrupt), signal_after(delay, signal.default_int_handler):
            call()
    assert time.process_time() - start < delay + ALLOWED * threads
    assert float(fb.compute("t = x(i) * x(i)", x=np.ones(10**6))) == 10**6


def test_ctrl_c_itself(python):
    script = """
        import os, signal, threading
        import numpy as np
        import fibril as fb

        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            fb.compute("t = sum(i, sin(x(i)))", x=np.broadcast_to(1.0, 10**13))
        except KeyboardInterrupt:
            print(float(fb.compute("t = x(i)", x=[1.0, 2.0])))
    """
    assert python(script) == "3.0"


def test_a_handler_that_returns_may_call_and_fork_and_changes_no_bit(threads):
    x, seen = RANDOM.random(20_000), []
    kernel = fb.compile("y(i) = sum(j, sin(x(i) * x(j)))", x=x)
    expected = np.asarray(kernel())
    np.testing.assert_allclose(expected[::500], np.sin(np.outer(x[::500], x)).sum(1))

    def handle(*_):
        if (child := os.fork()) == 0:
            os._exit(0)
        os.waitpid(child, 0)
        seen.append(float(fb.compute("t = x(i)", x=np.ones(10**6))))

    with signal_after(0.01, handle):
        out = np.asarray(kernel())
    assert seen == [10**6]
    assert out.tobytes() == expected.tobytes()


def test_only_long_kernels_poll():
    for size, polls in ((10**6, False), (10**10, True)):
        text = fb.compile("t = x(i) * x(i)", x=repeated(size)).explain("loops")
        assert ("poll" in text) == polls


def test_strips_between_polls_cover_a_loop_exactly(threads):
    size = 2**29 + 13
    kernel = fb.compile("t = sum(i, index(i) * x(i))", x=np.broadcast_to(np.int64(1), size))
    assert "poll" in kernel.explain("loops")
    assert int(kernel()) == size * (size - 1) // 2
