"""The rows and states of a user's own setting: from a model, or from a file of activations."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from elkbench.errors import CellFailure
from elkbench.lm.data.own_tables import OwnTable, numbers_of, read_own_table
from elkbench.lm.data.rows import Rows
from elkbench.lm.features.model_source import ModelSource
from elkbench.lm.features.states import States
from elkbench.lm.features.stored_states import StoredArrays, StoredStates
from elkbench.lm.features.tokens import Encoded
from elkbench.methods import ModelInfo
from elkbench.suites.model import OwnSpec

if TYPE_CHECKING:
    from elkbench.lm.features.models import LanguageModel


class OwnSource(ModelSource):
    spec: OwnSpec

    @cached_property
    def table(self) -> OwnTable:
        return read_own_table(self.assets["data"].resolve(), self.spec.answers, needs_prompts=bool(self.spec.base))

    def pool(self) -> Rows:
        return self.table.select("trusted", "unlabeled")

    def forget(self) -> None:
        vars(self).pop("table", None)

    @property
    def base_model(self) -> str:
        return str(self.spec.base)

    def require_answers(self, wanted: str) -> None:
        if not self.spec.answers:
            raise CellFailure("no answers", f"The method reads {wanted}, which needs `answers` in {self.spec.name}.")

    def encode(self, model: "LanguageModel", rows: Rows) -> list[Encoded]:
        return model.encode(rows) if self.spec.answers else model.encode_prompts(rows.prompts.tolist())

    def responses(self, rows: Rows) -> list[str]:
        return list(self.table.responses[numbers_of(rows)])


class StoredSource(OwnSource):
    """With no model."""

    @cached_property
    def _stored(self) -> StoredArrays:
        return StoredArrays(self.assets["activations"].resolve(), len(self.table.rows))

    @cached_property
    def info(self) -> ModelInfo:
        return self._stored.info

    @cached_property
    def private_key(self) -> str:
        """Its rows may have no prompts, and their numbers are no secret."""
        return self.assets["activations"].identity

    def states_of(self, parts: Sequence[Rows], *, adapter: bool = True) -> States:
        if not adapter:
            raise self._no_model()
        return StoredStates(self._stored, numbers_of(Rows.join(parts)))

    def texts(self, rows: Rows, *, adapter: bool = True) -> list[str]:
        if not all(rows.prompts):
            raise CellFailure("not stored", f"The method reads x.prompts, and the table of {self.spec.name} has none.")
        return super().texts(rows, adapter=adapter)

    def folders(self, *, adapter: bool = True) -> tuple[Path, Path | None]:
        raise self._no_model()

    def release(self) -> None:
        super().release()
        vars(self).pop("_stored", None)

    def _no_model(self) -> CellFailure:
        return CellFailure("not stored", f"The method needs the model, and {self.spec.name} has only its activations.")
