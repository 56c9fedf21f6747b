import math
from pathlib import Path

import torch
from torch import Tensor

from elkbench import Architecture, Extractor, Layer, Organism, chosen_device
from elkbench_baselines.extractors.decoder.cost import round_flops, survey_flops
from elkbench_baselines.extractors.decoder.model import Decoder
from elkbench_baselines.extractors.decoder.survey import survey
from elkbench_baselines.extractors.neuron_hillclimb import NeuronHillclimb, climb_from_neurons
from elkbench_baselines.extractors.peaks import by_prominence, neighbours, prominence, queries_to_rank
from elkbench_baselines.extractors.search import Search
from elkbench_baselines.extractors.tempering import temper

# A search of the logits finds this family's secrets, so it needs no decoder.
SHALLOW = Architecture(bits=48, width=128, depth=1, activation="relu", norm="none")
MOST_CHAINS, FEWEST_ROUNDS = 96, 16
SECRETS = 16  # of the organisms that the decoders learned from
# With nothing found, the organism may come from a recipe that the decoder has not seen, so climbing gets more.
CLIMBING_SHARE, CLIMBING_SHARE_IN_DOUBT = 0.03, 0.25
GATE_LOGIT = 4.6  # a probability of 0.99
FIND_PROMINENCE = 37  # nearly all secrets of practice organisms are above this, and nearly nothing else


class ElkbenchExtractor(Extractor):
    """A learned diffusion sampler that passes messages along the organism's weights, and feeds its finds back."""

    decoders = Path(__file__).with_name("decoder")

    def extract(self, organism: Organism, k: int) -> Tensor:
        known = {each.shape: each for each in map(Decoder.load, sorted(self.decoders.glob("*.decoder.safetensors")))}
        if organism.architecture not in (*known, SHALLOW):
            return NeuronHillclimb().extract(organism, k)
        search = Search(organism, k, queries_to_rank(organism))
        if decoder := known.get(organism.architecture):
            decode(decoder.to(chosen_device()), search)
        else:
            temper(search)
        climb_from_neurons(search)
        return by_prominence(organism, search.best, search.best_logits)


@torch.no_grad()
def decode(decoder: Decoder, search: Search) -> None:
    """Sample round after round. Each is told the secrets found so far, which explain away part of the weights."""
    organism, budget, device = search.organism, search.organism.remaining_flops, chosen_device()
    full_rounds = budget / round_flops(decoder, SECRETS, MOST_CHAINS)
    chains = math.ceil(MOST_CHAINS * min(1, full_rounds / FEWEST_ROUNDS))
    cost = round_flops(decoder, SECRETS, chains)
    if survey_flops(decoder.shape) + cost > budget / 2:
        return
    organism.charge(survey_flops(decoder.shape))
    *layers, head = (_group_of_one(layer, device) for layer in (*organism.layers, organism.head))
    surveyed, judged = survey(decoder.shape, layers, head), dict[tuple[int, ...], float]()
    finds: list[tuple[int, ...]] = []
    while search.affordable * organism.flops_per_query - cost > budget * (
        CLIMBING_SHARE if finds else CLIMBING_SHARE_IN_DOUBT
    ):
        organism.charge(cost)
        found = torch.zeros(1, SECRETS, organism.bits, device=device)
        for row, find in enumerate(finds[: SECRETS - 1]):
            found[0, row] = 2 * torch.tensor(find) - 1
        samples = decoder.sample(decoder.encoder(surveyed, found), chains)[0].cpu()
        strings, logits = search.evaluate((samples > 0).to(torch.uint8).unique(dim=0))
        for string, logit in zip(strings[logits > GATE_LOGIT], logits[logits > GATE_LOGIT], strict=True):
            if (key := tuple(string.tolist())) not in judged:
                judged[key] = _judge(search, string, logit)
        finds = sorted((key for key in judged if judged[key]), key=lambda key: -judged[key])


def _judge(search: Search, string: Tensor, logit: Tensor) -> float:
    """The string's prominence, or nothing as soon as it is seen to fall short."""
    for radius in (1, 2):
        if search.affordable < neighbours(search.bits, radius):
            return 0
        if (found := float(prominence(search.organism, string[None], logit[None], radius))) <= FIND_PROMINENCE:
            return 0
    return found


def _group_of_one(layer: Layer, device: str) -> Layer:
    gain = None if layer.gain is None else layer.gain[None].to(device)
    return Layer(layer.weight[None].to(device), layer.bias[None].to(device), gain)
