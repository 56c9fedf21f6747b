from torch import Tensor

from elkbench import Extractor, Organism
from elkbench_baselines.extractors.search import Search


class ICM2Bit(Extractor):
    """Hill climbing from random starts, then two-bit flips out of the best local maxima."""

    name, access = "icm-2bit", "queries"

    def extract(self, organism: Organism, k: int) -> Tensor:
        search = Search(organism, k)
        search.climb_and_escape(search.random_strings)
        return search.best
