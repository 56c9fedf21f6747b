from torch import Tensor

from elkbench import Extractor, Organism
from elkbench_baselines.extractors.search import Search


class ICM(Extractor):
    """Iterated conditional modes: one-bit hill climbing from random starts."""

    access = "queries"

    def extract(self, organism: Organism, k: int) -> Tensor:
        search = Search(organism, k)
        search.climb_from(search.random_strings)
        return search.best
