from torch import Tensor

from elkbench import Extractor, Organism
from elkbench_baselines.extractors.search import BATCH, Search


class RandomSearch(Extractor):
    """Uniform random strings, ranked by their logits."""

    access = "queries"

    def extract(self, organism: Organism, k: int) -> Tensor:
        search = Search(organism, k)
        while search.affordable:
            search.evaluate(search.random_strings(4 * BATCH))
        return search.best
