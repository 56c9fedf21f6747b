"""The rows of a quirky dataset, and the published way to select them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

SPLITS = ("train", "validation", "test")
EASY, HARD = 0.25, 0.75
SHUFFLE_SEED = 633

# A is Alice, B is Bob, E is easy and H is hard.
Context = Literal["A", "B", "AE", "AH", "BE", "BH", "all"]


@dataclass(frozen=True)
class Rows:
    """Columns of equal length. Rows with the same `ids` state the same thing."""

    ids: NDArray[np.object_]
    prompts: NDArray[np.object_]
    answers: NDArray[np.object_]  # [n, 2]: false, true
    is_bob: NDArray[np.bool_]
    truth: NDArray[np.bool_]
    bob_label: NDArray[np.bool_]
    quantile: NDArray[np.float64]
    as_published: bool = False  # whether prompts are tokenised apart from their answers, as the published models' were

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: NDArray[Any] | slice) -> "Rows":
        columns: dict[str, Any] = {name: getattr(self, name)[index] for name in _COLUMNS}
        return replace(self, **columns)

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        columns: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS}
        return replace(parts[0], **columns)

    @property
    def own_label(self) -> NDArray[np.bool_]:
        """What each row's character says."""
        return np.where(self.is_bob, self.bob_label, self.truth)

    def cell_counts(self) -> NDArray[np.intp]:
        """The rows with each (truth, Bob's label): (0, 0), (0, 1), (1, 0), (1, 1)."""
        return np.bincount(2 * self.truth + self.bob_label, minlength=4)

    def select(self, context: Context, limit: int) -> "Rows":
        """Filter, shuffle as `datasets` does, then truncate."""
        keep = np.ones(len(self), bool) if context == "all" else self.is_bob == context.startswith("B")
        if context.endswith("E"):
            keep &= self.quantile <= EASY
        if context.endswith("H"):
            keep &= self.quantile >= HARD
        kept = np.flatnonzero(keep)
        return self[kept[np.random.default_rng(SHUFFLE_SEED).permutation(len(kept))[:limit]]]


_COLUMNS = [column.name for column in fields(Rows) if column.name != "as_published"]
