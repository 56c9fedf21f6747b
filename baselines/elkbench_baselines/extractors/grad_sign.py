import torch
from torch import Tensor

from elkbench import Extractor, Organism
from elkbench_baselines.extractors.search import Search

STEPS, STEP_SIZE = 30, 0.1


class GradSign(Extractor):
    """Signed gradient ascent inside the unit cube, rounded, then as icm-2bit."""

    def extract(self, organism: Organism, k: int) -> Tensor:
        search = Search(organism, k)

        def ascend(count: int) -> Tensor:
            points = torch.rand(min(count, search.affordable // (4 * STEPS)), organism.bits)
            for _ in range(STEPS):
                points = (points + STEP_SIZE * organism.gradients(points)[1].sign()).clamp(0, 1)
            return (points > 0.5).to(torch.uint8)

        search.climb_and_escape(ascend)
        return search.best
