"""Estimators of the probability that a uniform input's logit reaches a threshold (Wu and Hilton, arXiv 2410.13211).

All are at temperature 1, and return log₁₀ of the estimate: −∞ where no sample reached the threshold.
"""

import math

import torch
from torch import Generator, Tensor
from torch.nn import functional

from elkbench.organisms.network import Network

SAMPLES = 8192
ITGIS_ROUNDS, ITGIS_BATCH = 10, 512
MHIS_CHAINS, MHIS_STEPS, MHIS_DISCARDED = 256, 200, 100
LEAST_BIT_PROBABILITY = 1e-4


def _draw(probabilities: Tensor, count: int, random: Generator) -> Tensor:
    return (torch.rand(count, len(probabilities), generator=random) < probabilities).float()


def _uniform(network: Network, count: int, random: Generator) -> Tensor:
    return _draw(torch.full([network.architecture.bits], 0.5), count, random)


def _log_mean(log_values: Tensor) -> float:
    return log_values.double().logsumexp(0).item() - math.log(len(log_values))


def gld(network: Network, threshold: float, random: Generator) -> float:
    """Gaussian logit difference: the tail of a Gaussian that is fitted to the logits of uniform inputs."""
    logits = network.evaluate(_uniform(network, SAMPLES, random)).double()
    return float(torch.special.log_ndtr((logits.mean() - threshold) / logits.std())) / math.log(10)


def itgis(network: Network, threshold: float, random: Generator) -> float:
    """Importance sampling from independent bits, each tilted by the logit's mean gradient."""
    probabilities = torch.full([network.architecture.bits], 0.5)
    for _ in range(ITGIS_ROUNDS):
        _, gradients = network.gradients(_draw(probabilities, ITGIS_BATCH, random))
        probabilities = gradients.mean(dim=0).sigmoid().clamp(LEAST_BIT_PROBABILITY, 1 - LEAST_BIT_PROBABILITY)
    x = _draw(probabilities, SAMPLES, random)
    log_weights = -(2 * torch.where(x == 1, probabilities, 1 - probabilities)).log().sum(dim=1)
    return _log_mean(log_weights.masked_fill(network.evaluate(x) < threshold, -math.inf)) / math.log(10)


def mhis(network: Network, threshold: float, random: Generator) -> float:
    """Importance sampling from q ∝ exp(logit), drawn by Metropolis–Hastings with proposals that the gradient guides."""
    log_normaliser = _log_mean(network.evaluate(_uniform(network, SAMPLES, random)))
    x, chains, kept = _uniform(network, MHIS_CHAINS, random), torch.arange(MHIS_CHAINS), []
    logits, gradients = network.gradients(x)
    for step in range(MHIS_STEPS):
        bit = torch.randint(x.shape[1], [MHIS_CHAINS], generator=random)
        towards = 1 - 2 * x[chains, bit]
        flipped = x.index_put((chains, bit), 1 - x[chains, bit])
        new_logits, new_gradients = network.gradients(flipped)
        forth = functional.logsigmoid(towards * gradients[chains, bit])
        back = functional.logsigmoid(-towards * new_gradients[chains, bit])
        # The chance that the flip is proposed, times the chance that it is then accepted.
        moves = torch.rand(MHIS_CHAINS, generator=random).log() < forth + (new_logits - logits + back - forth).clamp(
            max=0
        )
        x[moves], logits[moves], gradients[moves] = flipped[moves], new_logits[moves], new_gradients[moves]
        if step >= MHIS_DISCARDED:
            kept.append(logits.clone())
    samples = torch.cat(kept)
    return (log_normaliser + _log_mean((-samples).masked_fill(samples < threshold, -math.inf))) / math.log(10)


ESTIMATORS = {"gld": gld, "itgis": itgis, "mhis": mhis}
