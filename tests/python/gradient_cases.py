"""Programs with gradients. Each operand is given by its shape, or is a constant."""

import numpy as np

M, V = (4, 5), (5,)
PICKS = np.array([3, 0, 3, 1, 4, 3])

CASES = {
    "product": ("y(i) = A(i,j) * x(j) + b(i)", {"A": M, "x": V, "b": (4,)}),
    "sampled": ("X(i,j) = A(i,j) * U(i,k) * W(j,k)", {"A": M, "U": (4, 2), "W": (5, 2)}),
    "read thrice": ("t = A(i,j) * A(j,k) * A(k,i)", {"A": (4, 4)}),
    "diagonal": ("d(i) = A(i,i) * A(2,i) / s", {"A": (4, 4), "s": ()}),
    "broadcast": ("Y(i,j,k:2) = x(j) - b(i) * sum(r:3, s)", {"x": V, "b": (4,), "s": ()}),
    "one name twice": ("y(i) = sum(j, A(i,j)) * sum(j, A(i,j) * x(j))", {"A": M, "x": V}),
    "smooth": (
        "y(i) = sin(x(i)) * cos(z(i)) + erf(x(i)) - gelu(z(i)) * sigmoid(x(i)) / exp(z(i))",
        {"x": V, "z": V},
    ),
    "powers": (
        "y(i) = (1 + x(i) ** 2) ** z(i) + x(i) ** 3 + 2 ** z(i) + log(sqrt(abs(z(i)) ** 1.5))",
        {"x": V, "z": V},
    ),
    "pieces": (
        "y(i) = min(x(i), z(i)) * relu(z(i)) + clamp(x(i), -0.5, 0.5) + x(i) % z(i) + floor(x(i))",
        {"x": V, "z": V},
    ),
    "guarded": ("y(i) = where(x(i) > 0, log(x(i)), sqrt(-x(i)) * z(i))", {"x": V, "z": V}),
    "layers": (
        """h(i) = tanh(sum(j, A(i,j) * x(j)) + b(i))
        unused(i) = h(i) * 2
        r(j) = relu(sum(i, A(i,j) * h(i)))
        loss = sum(j, r(j) ** 2) / size(r,0) + exp(sum(i, h(i))) / size(b,0)""",
        {"A": M, "x": V, "b": (4,)},
    ),
    "softmax": (
        """E(i,j) = where(A(i,j) != 0, sum(k, Q(i,k) * K(j,k)), -inf)
        m(i) = max(j, E(i,j))
        P(i,j) = where(A(i,j) != 0, exp(E(i,j) - m(i)), 0)
        O(i,k) = sum(j, P(i,j) * K(j,k)) / (1 + sum(j, P(i,j)))""",
        {"A": np.tri(4, 5), "Q": (4, 2), "K": (5, 2)},
    ),
    "extremes": ("y(i) = max(j, A(i,j) * x(j)) * min(j, x(j))", {"A": M, "x": V}),
    "fill": ("Y(i,j) = exp(A(i,j) + s)", {"A": M, "s": ()}),
    "shifted": ("Y(i:5,j:3) = A(i-1,2*j) * x(i) + A(0,j)", {"A": M, "x": V}),
    "empty": ("y(i) = sum(j, A(i,j) * x(j)) * b(i)", {"A": (4, 0), "x": (0,), "b": (4,)}),
    "convolution": ("y(p,k) = I(p+r,c) * W(r,c,k)", {"I": (7, 2), "W": (3, 2, 2)}),
    "strided": ("y(p:4) = tanh(sum(r, x(2*p-r+1) * w(r)))", {"x": (6,), "w": (3,)}),
    "padded": ("y(i:8) = x(i-1) * exp(x(4-i)) / (2 + z(i) ** 2)", {"x": V, "z": V}),
    "cut short": ("y(i:3) = log(x(i) ** 2) + (x(i+1) - x(i)) ** 2", {"x": V}),
    "resampled": ("y(i:9) = x(i//2) * x(i%3) * z((i+1)//3)", {"x": V, "z": (3,)}),
    "lookup": ("Y(i,d) = E(p(i),d) ** 2", {"E": (5, 2), "p": PICKS}),
    "guarded lookup": (
        "y(i) = where(p(i) > 0, x(6 // p(i) - 2 + n()), 0)",
        {"x": (6,), "p": PICKS, "n": 1},
    ),
    "running sum": ("y(t,d) = x(t) * tanh(cumsum(t, A(t,d) * x(t)))", {"A": (5, 2), "x": V}),
    "no effect": ("y(i) = x(i) * (z(i) > 0)", {"x": V, "z": V}),
    "newer functions": (
        """a(i) = log1p(x(i) ** 2) * expm1(z(i)) + log2(abs(x(i))) - log10(abs(z(i))) + tan(x(i))
        b(i) = asin(x(i) / 2) * acos(z(i) / 2) + atan(x(i)) * atan2(x(i), z(i)) + sinh(x(i))
        c(i) = silu(x(i)) * softplus(z(i)) * sign(z(i))
        y(i) = a(i) * cosh(z(i)) + b(i) * rsqrt(abs(x(i))) + c(i)""",
        {"x": V, "z": V},
    ),
    "variance": ("m(j) = mean(i, A(i,j)); v(j) = mean(i, (A(i,j) - m(j)) ** 2)", {"A": M}),
    "scatter": ("Y(p(e):6,d) = w(e) * E(p(5-e),d)", {"w": (6,), "E": (5, 2), "p": PICKS}),
    "greatest of each": (
        "m(p(e):5) max= w(e); y(e) = exp(w(e) - m(p(e)))",
        {"w": (6,), "p": PICKS},
    ),
    "kronecker": ("K(i*size(B,0) + k, j*size(B,1) + l) = A(i,j) * B(k,l)", {"A": M, "B": (2, 3)}),
    "polynomials": ("c(i+j) = x(i) * b(j)", {"x": V, "b": (4,)}),
    "edge scores": ("y(e) = E(p(e),d) * E(p(5-e),d)", {"E": (5, 2), "p": PICKS}),
    "top two": ("T(i,j) = topk(j, 2, A(i,j) * x(j)) * x(j)", {"A": M, "x": V}),
    "best": ("a(i) = argmax(j, A(i,j)); y(i) = x(a(i)) * A(i,0)", {"A": M, "x": V}),
    "taken names": ("y(j) = grad_x(j) * x(j) * grad_y", {"grad_x": V, "x": V, "grad_y": ()}),
}


def draw(kinds, rng):
    """The operands, and the names of those to differentiate. No value lies near a kink at 0."""
    wrt = [name for name, kind in kinds.items() if isinstance(kind, tuple)]
    drawn = {
        name: np.asarray(rng.uniform(0.2, 1.2, kinds[name]) * rng.choice([-1, 1], kinds[name]))
        for name in wrt
    }
    return kinds | drawn, wrt


SIZES = {"i": 3, "j": 4, "k": 3}
FUNCTIONS = ("tanh", "sin", "sigmoid", "erf")


def random_program(rng):
    """Its text, its operands' shapes, and a function that computes it with PyTorch."""
    shapes, statements = {}, []

    def read(indices):
        own = [str(index) for index in rng.choice(indices, rng.integers(1, 3))]
        shape = tuple(SIZES[index] for index in own)
        fitting = [name for name, known in shapes.items() if known == shape]
        name = str(rng.choice(fitting)) if fitting and rng.random() < 0.6 else f"T{len(shapes)}"
        shapes[name] = shape
        return f"{name}({','.join(own)})", lambda torch, at, grid: at[name][*map(grid.get, own)]

    def expression(indices, depth):
        kind = rng.choice(["+", "*", "*", "function", "sum"]) if depth else "read"
        unbound = [index for index in SIZES if index not in indices]
        if kind == "read":
            return read(indices)
        if kind == "sum" and unbound:
            index = unbound[0]
            text, body = expression([*indices, index], depth - 1)
            return f"sum({index}:{SIZES[index]}, {text})", lambda torch, at, grid: (
                body(torch, at, grid) + 0 * grid[index]
            ).sum(list(SIZES).index(index), keepdim=True)
        left, a = expression(indices, depth - 1)
        if kind not in ("+", "*"):
            name = rng.choice(FUNCTIONS)
            return f"{name}({left})", lambda torch, *rest: getattr(torch, name)(a(torch, *rest))
        right, b = expression(indices, depth - 1)
        if kind == "+":
            return f"({left} + {right})", lambda *state: a(*state) + b(*state)
        return f"({left} * {right})", lambda *state: a(*state) * b(*state)

    for number in range(2):
        left = list(SIZES)[: rng.integers(1, 3)]
        statements.append((f"S{number}", left, *expression(left, 3)))
        shapes[f"S{number}"] = tuple(SIZES[index] for index in left)

    def evaluate(torch, operands):
        axes = torch.meshgrid(*map(torch.arange, SIZES.values()), indexing="ij")
        grid, at = dict(zip(SIZES, axes, strict=True)), dict(operands)
        for name, left, _, body in statements:
            at[name] = body(torch, at, grid)[..., *[0] * (len(SIZES) - len(left))]
        return at[name]

    text = "\n".join(
        f"{name}({','.join(f'{index}:{SIZES[index]}' for index in left)}) = {body}"
        for name, left, body, _ in statements
    )
    return text, {name: shape for name, shape in shapes.items() if name[0] == "T"}, evaluate
