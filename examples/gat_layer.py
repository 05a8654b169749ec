"""A graph attention (GAT) layer on a list of edges, with a softmax over each node's edges."""

import numpy as np

import fibril as fb

LAYER = """
    H(n,h,f) = X(n,d) * W(d,h,f)
    sends(n,h) = H(n,h,f) * a_source(h,f)
    takes(n,h) = H(n,h,f) * a_target(h,f)
    raw(e,h) = sends(source(e),h) + takes(target(e),h)
    score(e,h) = max(raw(e,h), 0.2 * raw(e,h))
    peak(target(e):size(X,0), h) max= score(e,h)
    weight(e,h) = exp(score(e,h) - peak(target(e),h))
    total(target(e):size(X,0), h) = weight(e,h)
    share(e,h) = weight(e,h) / total(target(e),h)
    Y(target(e):size(X,0), h, f) = share(e,h) * H(source(e),h,f)
"""


def random_operands(nodes: int, edges: int, width: int, heads: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    shapes = {"X": (nodes, width), "W": (width, heads, width // heads)}
    shapes |= dict.fromkeys(("a_source", "a_target"), shapes["W"][1:])
    operands = {name: rng.standard_normal(shape, np.float32) / 2 for name, shape in shapes.items()}
    return operands | {name: rng.integers(0, nodes, edges) for name in ("source", "target")}


if __name__ == "__main__":
    given = random_operands(200, 1500, 16, 4)
    Y = fb.compute(LAYER, **given).to_numpy()

    H = np.einsum("nd,dhf->nhf", given["X"], given["W"])
    for node in np.unique(given["target"]):
        senders = H[given["source"][given["target"] == node]]
        raw = (senders * given["a_source"]).sum(2) + (H[node] * given["a_target"]).sum(1)
        weights = np.exp(np.maximum(raw, 0.2 * raw))
        expected = np.einsum("eh,ehf->hf", weights / weights.sum(0), senders)
        np.testing.assert_allclose(Y[node], expected, atol=1e-5)
    print(f"features of shape {Y.shape}")
