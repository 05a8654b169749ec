"""Assemble the stiffness matrix of linear triangles, and solve a Poisson problem with it."""

import numpy as np
from scipy.sparse.linalg import spsolve

import fibril as fb


def stiffness(points: np.ndarray, triangles: np.ndarray) -> fb.Tensor:
    """Side a of a triangle lies opposite its corner a. Terms that meet at a node are summed."""
    program = """
        side(e,a:3,d) = P(T(e,(a+2)%3),d) - P(T(e,(a+1)%3),d)
        area(e) = abs(side(e,0,0) * side(e,1,1) - side(e,0,1) * side(e,1,0)) / 2
        K(T(e,a):size(P,0), T(e,b):size(P,0)) = sum(d, side(e,a,d) * side(e,b,d)) / (4 * area(e))
    """
    return fb.compute(program, P=points, T=triangles, format="csr")


def unit_square(cells: int) -> tuple[np.ndarray, np.ndarray]:
    """The points and the triangles of a grid."""
    x, y = np.meshgrid(*[np.linspace(0, 1, cells + 1)] * 2)
    corner = np.arange(x.size).reshape(x.shape)[:-1, :-1].reshape(-1, 1)
    halves = np.array([[0, 1, cells + 2], [0, cells + 2, cells + 1]])
    return np.stack([x.ravel(), y.ravel()], 1), (corner[:, None] + halves).reshape(-1, 3)


if __name__ == "__main__":
    n = 40
    P, T = unit_square(n)
    K = stiffness(P, T).to_scipy()
    # sin(pi x) sin(pi y) is 0 on the boundary, and its Laplacian is -2 pi^2 times itself.
    exact = np.sin(np.pi * P).prod(1)
    inner = np.flatnonzero(((P > 0) & (P < 1)).all(1))
    solution = spsolve(K[inner][:, inner], 2 * np.pi**2 * exact[inner] / n**2)
    np.testing.assert_allclose(solution, exact[inner], atol=1e-3)
    print(f"{K.shape[0]} nodes, largest error {np.abs(solution - exact[inner]).max():.1e}")
