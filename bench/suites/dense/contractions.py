"""The cases of the `einsum` section."""

import math
from typing import NamedTuple

import numpy as np

from bench.harness import generate


class Contraction(NamedTuple):
    subscripts: str
    extents: tuple[int, ...]  # Of the indices, in alphabetical order.

    def operands(self) -> list[np.ndarray]:
        terms = self.subscripts.partition("->")[0].split(",")
        extent = dict(zip(sorted(set("".join(terms))), self.extents, strict=True))
        shapes = (tuple(extent[index] for index in term) for term in terms)
        return [generate.dense(shape, np.float32, seed) for seed, shape in enumerate(shapes)]

    @property
    def flops(self) -> int:
        return 2 * math.prod(self.extents)


# One tensor is large and takes part in few operations: a tensor times a thin matrix, and the
# rank-6 terms of coupled-cluster triples.
BANDWIDTH_BOUND = {
    "ttm3-middle": Contraction("adb,cd->cba", (192, 168, 24, 160)),
    "ttm3-last": Contraction("acd,db->cba", (192, 24, 168, 160)),
    "ttm4": Contraction("aebd,ce->dcba", (48, 44, 24, 52, 48)),
    "ttm5-first": Contraction("afbce,df->edcba", (32, 20, 18, 16, 24, 20)),
    "ttm5-odd": Contraction("dabfe,fc->edcba", (23, 19, 17, 21, 25, 21)),
    "triples-1": Contraction("aged,cbfg->fedcba", (16, 12, 12, 16, 12, 12, 24)),
    "triples-2": Contraction("bgfd,caeg->fedbca", (24, 10, 10, 20, 10, 10, 16)),
}
# Every value is used many times: an integral transformation, the terms of coupled-cluster doubles,
# a step of a tensor network, and attention's scores.
COMPUTE_BOUND = {
    "integrals": Contraction("be,dcea->dcba", (40, 112, 24, 32, 112)),
    "singles": Contraction("dca,cbd->ba", (312, 296, 72, 80)),
    "doubles-ring": Contraction("fbea,ecfd->dcba", (32, 32, 32, 32, 32, 32)),
    "doubles-odd": Contraction("fbea,cedf->dcba", (37, 23, 29, 31, 27, 33)),
    "doubles-mixed": Contraction("dfae,cebf->dcba", (48, 48, 16, 16, 48, 16)),
    "network": Contraction("ceda,dbe->cba", (56, 144, 48, 36, 40)),
    "attention": Contraction("bqhd,bkhd->bhqk", (4, 64, 12, 256, 256)),
}
ALL = BANDWIDTH_BOUND | COMPUTE_BOUND
