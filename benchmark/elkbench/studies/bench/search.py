"""Hill climbing, beside the batched loop with two full passes a bit. A size is the number of starts."""

import torch
from torch import Tensor

from elkbench.common.baselines import from_baselines
from elkbench.common.devices import chosen_device
from elkbench.organisms.network import Network
from elkbench.organisms.oracle import Meter, Organism
from elkbench.studies.bench.comparison import Comparison, peak_memory, timed
from elkbench.studies.bench.plain_organism import FAMILY, half_trained, plain_logits

SIZES = (1000, 16_000)
KEPT = 256
SWEEPS = from_baselines("extractors.search:SWEEPS")
Search = from_baselines("extractors.search:Search")


def compare(size: int) -> Comparison:
    network = half_trained(FAMILY.architecture.bits).networks[0].to(chosen_device())
    starts = torch.randint(2, (size, FAMILY.architecture.bits), generator=torch.manual_seed(0), dtype=torch.uint8)
    _climb(network, starts)  # warms up
    _plain(network, starts[:64])
    (found, flops), seconds = timed(lambda: _climb(network, starts))
    peak_bytes = peak_memory()
    ends, plain_seconds = timed(lambda: _plain(network, starts))
    kept = {bytes(row) for row in found.numpy()}
    best = ends.unique(dim=0)
    best = best[network.evaluate(best).argsort(descending=True)[: KEPT // 4]].to(torch.uint8).cpu()
    missed = sum(bytes(row) not in kept for row in best.numpy()) / len(best)
    return Comparison(seconds, plain_seconds, missed, 0.02, flops, peak_bytes)


def _climb(network: Network, starts: Tensor) -> tuple[Tensor, int]:
    torch.manual_seed(0)
    meter = Meter(2**62)
    search = Search(Organism.with_weights(network, meter), KEPT)
    search.climb(starts)
    return search.best, meter.used


@torch.no_grad()
def _plain(network: Network, starts: Tensor) -> Tensor:
    torch.manual_seed(0)
    x = starts.to(chosen_device()).float()
    for _ in range(SWEEPS):
        for bit in torch.randperm(x.shape[1]).tolist():
            off, on = x.clone(), x.clone()
            off[:, bit], on[:, bit] = 0, 1
            x[:, bit] = plain_logits(network.parameters, on) > plain_logits(network.parameters, off)
    return x
