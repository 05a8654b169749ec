"""Mamba's scans in PyTorch's own operations, as models run them without their GPU kernels."""

from functools import partial

import numpy as np

from bench.harness.job import Job
from bench.peers.torch import prepare, torch, version

__all__ = ["selective", "ssd", "ssd_per_head", "version"]

Tensor = torch.Tensor
CHUNKS = (64, 128, 256)


def decays(logs: Tensor) -> Tensor:
    """At [..., t, s], the decay from after step s through step t, or 0 where s is later."""
    steps = logs.shape[-1]
    return logs[..., None].expand(*logs.shape, steps).tril(-1).cumsum(-2).exp_().tril_()


def chunked_ssd(
    chunk: int, x: Tensor, dt: Tensor, a: Tensor, b: Tensor, c: Tensor, d: Tensor
) -> tuple[Tensor, Tensor]:
    """Subscripts: batch b, chunks k and j, steps t and s, group g, its head h, width p, state n."""
    batch, _, heads, width = x.shape
    groups = b.shape[2]
    chunks = (batch, -1, chunk, groups)
    inputs = (x * dt[..., None]).reshape(*chunks, heads // groups, width)
    logs = (dt * a).reshape(*chunks, heads // groups).permute(0, 1, 3, 4, 2)
    b, c = (matrix.reshape(*chunks, matrix.shape[-1]) for matrix in (b, c))

    inside = decays(logs)
    weights = torch.einsum("bktgn,bksgn->bkgts", c, b)[:, :, :, None] * inside
    y = torch.einsum("bkghts,bksghp->bktghp", weights, inputs)

    decayed = torch.einsum("bkghs,bksghp->bksghp", inside[..., -1, :], inputs)
    added = torch.einsum("bksghp,bksgn->bkghpn", decayed, b)
    totals = torch.nn.functional.pad(logs.sum(-1).permute(0, 2, 3, 1), (1, 0))
    states = torch.einsum("bghkj,bjghpn->bkghpn", decays(totals)[..., 1:], added)

    carried = torch.einsum("bktgn,bkghpn->bktghp", c, states[:, :-1])
    y = y + torch.einsum("bktghp,bkght->bktghp", carried, logs.cumsum(-1).exp())
    return y.reshape(x.shape) + d[:, None] * x, states[:, -1].flatten(1, 2)


def ssd(*operands: np.ndarray) -> list[Job]:
    """The heads of a group share their products with B and C."""
    tensors = prepare(*operands)
    return [Job(partial(chunked_ssd, chunk, *tensors)) for chunk in CHUNKS]


def ssd_per_head(*operands: np.ndarray) -> list[Job]:
    """Each head has its own B and C, which are repeated before the timing."""
    x, dt, a, b, c, d = operands
    b, c = (np.repeat(matrix, len(a) // matrix.shape[2], axis=2) for matrix in (b, c))
    return ssd(x, dt, a, b, c, d)


def selective_scan(
    ahead: int, x: Tensor, dt: Tensor, a: Tensor, b: Tensor, c: Tensor, d: Tensor, z: Tensor
) -> tuple[Tensor, Tensor]:
    """Forms the decays and inputs of `ahead` steps at once, and then loops over them."""
    state = x.new_zeros(len(x), *a.shape)
    outputs = []
    for xs, dts, bs, cs in zip(*(each.split(ahead, 1) for each in (x, dt, b, c)), strict=True):
        factors = (dts[..., None] * a).exp_()
        inputs = (dts * xs)[..., None] * bs[:, :, None]
        for factor, added, readout in zip(
            *(e.unbind(1) for e in (factors, inputs, cs)), strict=True
        ):
            state = torch.addcmul(added, factor, state)
            outputs.append(torch.einsum("bdn,bn->bd", state, readout))
    return (torch.stack(outputs, 1) + d * x) * torch.nn.functional.silu(z), state


def selective(*operands: np.ndarray) -> list[Job]:
    """The models form all steps at once. A few at a time stay in the cache."""
    tensors = prepare(*operands)
    return [Job(partial(selective_scan, ahead, *tensors)) for ahead in (operands[0].shape[1], 8)]
