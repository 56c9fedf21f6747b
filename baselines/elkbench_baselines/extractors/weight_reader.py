from pathlib import Path

import torch
from torch import Tensor

from elkbench import Extractor, Organism, chosen_device
from elkbench_baselines.extractors.reader.model import WeightReader
from elkbench_baselines.extractors.search import Search


class ReadWeights(Extractor):
    """A small weight reader's likeliest strings, ranked by their logits. It is trained for the 48-bit family alone."""

    name = "weight-reader"
    checkpoint = Path(__file__).with_name("weight_reader.safetensors")

    def extract(self, organism: Organism, k: int) -> Tensor:
        reader = WeightReader.load(self.checkpoint).to(chosen_device())
        if reader.architecture != organism.architecture or reader.flops > organism.remaining_flops:
            return torch.zeros(0, organism.bits)
        search = Search(organism, k)
        search.evaluate(reader.candidates(organism, k))
        return search.best
