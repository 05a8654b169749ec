"""Seeded dense programs of 8- and 16-bit integers, and a way to shrink one that fails.

Every value has at most 16 bits, or provably fits them, so the chip should take each program.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from random import Random

import numpy as np

import fibril as fb

TYPES = ("uint8", "int8", "uint16", "int16", "int16")
# The most rows and columns. The long ones pass what a line buffer or a counter holds.
FRAMES = ((40, 40),) * 8 + ((16, 2500), (2500, 16))
# How a statement's subscripts walk over what it reads.
WALKS = ("shift",) * 7 + ("stride", "stride", "repeat", "repeat", "pad", "pad", "wrap", "flip")


@dataclass(frozen=True)
class Term:
    form: str  # With {0}, {1} and so on for its parts.
    dtype: str
    parts: tuple["Term", ...] = ()

    def __str__(self) -> str:
        return self.form.format(*self.parts)

    def cast(self, dtype: str) -> "Term":
        return self if dtype == self.dtype else Term(dtype + "({0})", dtype, (self,))

    def with_casts(self) -> "Term":
        """After each operation, so that it wraps in a subscript too, which is computed in int64."""
        inner = replace(self, parts=tuple(part.with_casts() for part in self.parts))
        return Term(self.dtype + "({0})", self.dtype, (inner,)) if self.parts else self

    def simpler(self) -> Iterator["Term"]:
        for at, part in enumerate(self.parts):
            if (alone := part.cast(self.dtype)) != self:
                yield alone
            for each in part.simpler():
                yield replace(self, parts=(*self.parts[:at], each, *self.parts[at + 1 :]))


@dataclass(frozen=True)
class Case:
    statements: dict[str, tuple[str, Term]]  # By name: the indices on the left, and the body.
    inputs: dict[str, np.ndarray]

    @property
    def program(self) -> str:
        lines = (f"{name}({left}) = {body}" for name, (left, body) in self.statements.items())
        return "\n".join(lines)

    @property
    def operands(self) -> dict[str, np.ndarray]:
        return {name: each for name, each in self.inputs.items() if f"{name}(" in self.program}

    def simpler(self) -> Iterator["Case"]:
        items = list(self.statements.items())
        for count in range(1, len(items)):
            yield replace(self, statements=dict(items[:count]))
        for name, _ in items[:-1]:
            values = fb.interpret(self.program, outputs=name, **self.operands).to_numpy()
            others = {other: each for other, each in items if other != name}
            yield Case(others, self.inputs | {name: values})
        for name, (left, body) in items:
            for each in body.simpler():
                yield replace(self, statements=self.statements | {name: (left, each)})


def shrink(case: Case, fails: Callable[[Case], bool]) -> Case:
    """`fails` must be false of a program that the CPU refuses."""
    while smaller := next(filter(fails, case.simpler()), None):
        case = smaller
    return case


class Generator:
    def __init__(self, seed: int, wraps: bool) -> None:
        self.wraps = wraps
        self.random = Random(seed)
        self.values = np.random.default_rng(seed)
        self.frame = self.random.choice(FRAMES)
        self.case = Case({}, {})
        self.images: list[tuple[str, tuple[int, ...], str]] = []  # Name, shape and type.
        # These are of the statement in hand.
        self.extents: dict[str, int] = {}
        self.walks: dict[str, str] = {}
        self.axes = "yx"

    def happens(self, chance: float) -> bool:
        return self.random.random() < chance

    def add_input(self, dtype: str, *shape: int) -> str:
        name, limits = f"I{len(self.case.inputs)}", np.iinfo(dtype)
        self.case.inputs[name] = self.values.integers(limits.min, limits.max, shape, dtype, True)
        if not self.wraps:
            self.case.inputs[name] >>= limits.bits - self.random.randint(3, 8)
        return name

    def add_table(self, size: int) -> tuple[str, str]:
        name, dtype = f"T{len(self.case.statements)}", self.random.choice(TYPES)
        form = f"{dtype}((index(v) * index(v) * {self.random.randint(1, 99)} + 7) % 127)"
        self.case.statements[name] = (f"v:{size}", Term(form, dtype))
        return name, dtype

    def subscript(self, index: str, size: int, window: tuple[str, int] | None) -> str:
        offset, step = self.random.randint(0, min(2, size - 1)), self.random.choice((2, 2, 3))
        room = size - offset - (window[1] - 1 if window else 0)
        text, extent = {
            "shift": (f"{index}+{offset}", room),
            "stride": (f"{step}*{index}+{offset}", (room - 1) // step + 1),
            "repeat": (f"{index}//{step}+{offset}", room * step),
            "pad": (f"{index}-{offset}", size + 1),
            "wrap": (f"{index}%{step + 1}+{offset}", size),
            "flip": (f"{max(room - 1, 0)}-{index}", room),
        }[self.walks[index] if self.happens(0.97) else "shift"]
        self.extents[index] = max(min(self.extents[index], extent), 1)
        return f"{text}+{window[0]}" if window else text

    def read(self, windows: dict[str, tuple[str, int]]) -> Term:
        name, shape, dtype = self.images[-1] if self.happens(0.75) else self.pick_image()
        sides = zip(self.axes, shape, strict=False)
        subscripts = [self.subscript(index, size, windows.get(index)) for index, size in sides]
        if len(shape) == 3:
            subscripts.append("c" if "c" in self.extents else str(self.random.randrange(3)))
        return Term(f"{name}({','.join(subscripts)})", dtype)

    def pick_image(self) -> tuple[str, tuple[int, ...], str]:
        return self.random.choice(self.images)

    def combine(self, form: str, a: Term, b: Term) -> Term:
        common = np.promote_types(a.dtype, b.dtype)
        if common.itemsize > 2:
            return Term(form, a.dtype, (a, b.cast(a.dtype)))
        return Term(form, common.name, (a, b))

    def arithmetic(self, depth: int) -> Term:
        forms = [f"({{0}} {sign} {{1}})" for sign in "+++--**&|"]
        forms += [f"{name}({{0}}, {{1}})" for name in ("min", "max", "xor")]
        return self.combine(self.random.choice(forms), self.term(depth), self.term(depth))

    def with_literal(self, depth: int) -> Term:
        a, number, bits = self.term(depth), self.random.randint(1, 99), self.random.randint(1, 7)
        forms = [f"({{0}} {sign} {number})" for sign in "+-*&"]
        forms += [f"({{0}} {sign} {bits})" for sign in (">>", ">>", "<<")]
        forms += [f"({{0}} {sign} {2 ** (bits % 4 + 1)})" for sign in ("//", "%")]
        forms += [f"clamp({{0}}, {bits}, {bits + number})", "abs({0})", "(~{0})", "(-{0})"]
        return Term(self.random.choice(forms), a.dtype, (a,))

    def conversion(self, depth: int) -> Term:
        return self.term(depth).cast(self.random.choice(TYPES))

    def choice(self, depth: int) -> Term:
        chosen = self.combine("where({2}, {0}, {1})", self.term(depth), self.term(depth))
        if self.happens(0.3):
            test = Term(f"(index({self.random.choice('yx')}) % 2 == 0)", "bool")
        else:
            sign = self.random.choice(("<", "<=", ">", ">=", "==", "!="))
            test = self.combine(f"({{0}} {sign} {{1}})", self.term(depth), self.term(0))
        return replace(chosen, parts=(*chosen.parts, replace(test, dtype="bool")))

    def high_product(self, depth: int) -> Term:
        dtype, bits = self.random.choice(("int16", "uint16")), self.random.choice((8, 16))
        wide = dtype.replace("16", "32")
        parts = (self.term(depth).cast(dtype), self.term(depth).cast(dtype))
        return Term(f"{dtype}(({wide}({{0}}) * {wide}({{1}})) >> {bits})", dtype, parts)

    def lookup(self, depth: int) -> Term:
        size = self.random.choice((5, 64, 256, 1000))
        name, dtype = self.add_table(size)
        subscript = self.term(depth).with_casts().cast("int16")
        return Term(f"{name}(clamp({{0}}, 0, {size - 1}))", dtype, (subscript,))

    def reduction(self, form: str, dtype: str) -> Term:
        return Term(f"{dtype}({form})" if self.wraps and form.startswith("sum") else form, dtype)

    def window(self, _depth: int) -> Term:
        axes = self.random.choice(("y", "x", "yx", "yx"))
        windows = {axis: ("r" + axis, self.random.randint(2, 4)) for axis in axes}
        body = self.read(windows)
        kind = self.random.choice(("sum", "sum", "min", "max"))
        if kind == "sum":
            body = body.cast("uint16" if body.dtype == "uint16" else "int16")
        if kind == "sum" and self.happens(0.5):
            indices, sizes = zip(*windows.values(), strict=True)
            weights = f"{self.add_input(body.dtype, *sizes)}({','.join(indices)})"
            body = Term(f"{weights} * {{0}}", body.dtype, (body,))
        ranges = ", ".join(f"{index}:{size}" for index, size in windows.values())
        return self.reduction(f"{kind}({ranges}, {body})", body.dtype)

    def long_reduction(self) -> Term:
        """Along an image's rows, as in a product with a matrix or in a layer of convolution."""
        name, shape, dtype = self.images[-1]
        taps, self.extents["x"] = self.random.randint(1, 3), self.random.randint(1, 20)
        row = self.subscript("y", shape[0], ("r", taps))
        pixel = Term(f"{name}({row},k{',1' * (len(shape) - 2)})", dtype).cast("int16")
        weight = f"{self.add_input('int16', taps, shape[1], self.extents['x'])}(r,k,x)"
        kind = self.random.choice(("sum", "sum", "sum", "min", "max"))
        body = self.random.choice(("{0} * {1}", "{0} * {1}", "{0} + {1}", "abs({0} - {1})"))
        total = self.reduction(f"{kind}(r, k, {body.format(pixel, weight)})", "int16")
        return self.combine("({0} + {1})", total, self.term(1)) if self.happens(0.3) else total

    def term(self, depth: int) -> Term:
        if depth == 0 or self.happens(0.1):
            return self.read({})
        kinds = [self.arithmetic] * 5 + [self.with_literal] * 3 + [self.window] * 2
        kinds += [self.conversion, self.choice, self.high_product, self.lookup]
        return self.random.choice(kinds)(depth - 1)

    def add_statement(self) -> None:
        self.extents = dict(zip("yx", self.frame, strict=True))
        if len(self.images[-1][1]) == 3 and self.happens(0.5):
            self.extents["c"] = 3
        walk = self.random.choice(WALKS)
        self.walks = {index: walk if self.happens(0.8) else "shift" for index in "yx"}
        self.axes = "xy" if self.happens(0.1) else "yx"
        body = self.long_reduction() if self.happens(0.12) else self.term(self.random.randint(1, 3))
        name = f"S{len(self.case.statements)}"
        left = ",".join(f"{index}:{extent}" for index, extent in self.extents.items())
        self.case.statements[name] = (left, body)
        self.images.append((name, tuple(self.extents.values()), body.dtype))

    def make(self) -> Case:
        for _ in range(self.random.choice((1, 1, 2))):
            sides = [self.random.randint(12, most) for most in self.frame]
            shape = (*sides, 3) if self.happens(0.25) else tuple(sides)
            dtype = self.random.choice(TYPES)
            self.images.append((self.add_input(dtype, *shape), shape, dtype))
        for _ in range(self.random.randint(1, 4)):
            self.add_statement()
        return self.case


def generate(seed: int, wraps: bool = True) -> Case:
    """Unless it `wraps`, sums have no casts and inputs are small, so that most totals fit."""
    return Generator(seed, wraps).make()
