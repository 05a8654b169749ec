"""The k nearest points to each query, and the most similar documents by cosine."""

import numpy as np
import scipy.sparse as sp

import fibril as fb


def nearest(queries: np.ndarray, points: np.ndarray, k: int) -> np.ndarray:
    """Row i lists the points, nearest first."""
    program = "N(i,r:k) = argtopk(j, r, -sum(d, (Q(i,d) - P(j,d)) ** 2))"
    return fb.compute(program, Q=queries, P=points, k=k).to_numpy()


def most_similar(documents: object, k: int) -> fb.Tensor:
    """A sparse matrix that holds each document's k largest cosines."""
    program = """
        length(i) = sqrt(sum(t, D(i,t) ** 2))
        U(i,t) = D(i,t) / length(i)
        S(i,j) = topk(j, k, sum(t, U(i,t) * U(j,t)))
    """
    return fb.compute(program, D=documents, k=k)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    Q, P = rng.random((200, 6)), rng.random((1500, 6))
    distances = ((Q[:, None] - P) ** 2).sum(2)
    np.testing.assert_array_equal(nearest(Q, P, 5), distances.argsort(1)[:, :5])

    D = sp.random_array((400, 900), density=0.03, format="csr", rng=rng)
    unit = D.toarray() / np.linalg.norm(D.toarray(), axis=1, keepdims=True)
    cosines = unit @ unit.T
    similar = most_similar(D, 4)
    cut = np.sort(cosines)[:, [-4]]
    np.testing.assert_allclose(similar.to_numpy(), np.where(cosines >= cut, cosines, 0))
    print(f"the four most similar documents: {similar}")
