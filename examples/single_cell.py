"""From counts of genes in cells to principal components, neighbours and the means of groups."""

import numpy as np
import scipy.sparse as sp

import fibril as fb


def normalise(counts: object, least_genes: int) -> fb.Tensor:
    """Drops the cells with few genes, scales the others to 10,000 counts, and takes log1p."""
    genes = fb.compute("genes(c) = sum(g, X(c,g) > 0)", X=counts).to_numpy()
    program = """
        total(c) = sum(g, X(c,g))
        Y(c,g) = log1p(X(kept(c),g) * (10000 / total(kept(c))))
    """
    return fb.compute(program, X=counts, kept=np.flatnonzero(genes >= least_genes))


def principal_components(Y: fb.Tensor, genes: int, count: int) -> np.ndarray:
    """The cells' scores, from the genes that vary most. The centred matrix is never formed."""
    program = """
        centre(g) = mean(c, Y(c,g))
        varied(r:genes) = argtopk(g, r, mean(c, (Y(c,g) - centre(g)) ** 2))
        Z(c,r) = Y(c,varied(r))
        m(r) = centre(varied(r))
        covariance(r,s) = mean(c, Z(c,r) * Z(c,s)) - m(r) * m(s)
    """
    Z, m, covariance = fb.compute(program, Y=Y, genes=genes, outputs=("Z", "m", "covariance"))
    axes = np.linalg.eigh(covariance.to_numpy())[1][:, ::-1][:, :count]
    return fb.compute("S(c,k) = (Z(c,r) - m(r)) * V(r,k)", Z=Z, m=m, V=axes).to_numpy()


def neighbours(scores: np.ndarray, k: int) -> np.ndarray:
    program = "N(c,r:k) = argtopk(o, r, -sum(d, (S(c,d) - S(o,d)) ** 2))"
    return fb.compute(program, S=scores, k=k).to_numpy()


def group_means(Y: fb.Tensor, group: np.ndarray, groups: int) -> np.ndarray:
    program = """
        total(group(c):n, g) = Y(c,g)
        cells(group(c):n) = 1
        M(k,g) = total(k,g) / cells(k)
    """
    return fb.compute(program, Y=Y, group=group, n=groups).to_numpy()


def simulate_counts(cells: int, genes: int, types: int) -> sp.csr_array:
    """Cell c has the type c % types, and each type its own rates."""
    rng = np.random.default_rng(0)
    rates = rng.gamma(0.3, 0.25, genes) * rng.gamma(2, 0.5, (types, genes))
    depths = rng.gamma(6, 1 / 6, (cells, 1))
    return sp.csr_array(rng.poisson(depths * rates[np.arange(cells) % types]).astype(np.float64))


if __name__ == "__main__":
    X = simulate_counts(600, 800, 4)
    Y = normalise(X, 25)
    kept = X.toarray()[(X > 0).sum(1) >= 25]
    logs = np.log1p(kept / kept.sum(1, keepdims=True) * 10000)
    np.testing.assert_allclose(Y.to_numpy(), logs)

    scores = principal_components(Y, 100, 10)
    chosen = logs[:, np.argsort(-logs.var(0))[:100]]
    left, values, _ = np.linalg.svd(chosen - chosen.mean(0), full_matrices=False)
    np.testing.assert_allclose(np.abs(scores), np.abs(left * values)[:, :10], atol=1e-8)

    distances = ((scores[:, None] - scores) ** 2).sum(2)
    np.testing.assert_array_equal(neighbours(scores, 8), distances.argsort(1)[:, :8])

    side = (scores[:, 0] > 0).astype(int)
    means = [logs[side == own].mean(0) for own in (0, 1)]
    np.testing.assert_allclose(group_means(Y, side, 2), means, atol=1e-12)
    print(f"kept {Y.shape[0]} of {X.shape[0]} cells")
