"""The rows and states of one quirky model."""

from functools import cached_property
from pathlib import Path

from elkbench.errors import CellFailure
from elkbench.lm.data.datasets import read_rows
from elkbench.lm.data.rows import Context, Rows
from elkbench.lm.data.templates import read_templates
from elkbench.lm.data.training_record import TrainingRecord
from elkbench.lm.features.model_source import ModelSource
from elkbench.suites.model import QuirkySpec


class QuirkySource(ModelSource):
    spec: QuirkySpec

    @cached_property
    def _splits(self) -> dict[str, Rows]:
        return {}

    def rows(self, split: str, context: Context) -> Rows:
        if split not in self._splits:
            self._splits[split] = self._read_split(split, downloading=False)
        rows = self._splits[split].select(context, self.suite.test_rows if split == "test" else self.suite.fit_rows)
        if not len(rows):
            raise CellFailure("no rows", f"The {split} split of {self.spec.name} has no {context} rows.")
        return rows

    def _read_split(self, split: str, *, downloading: bool) -> Rows:
        data = self.assets["data"].resolve()
        mixture = read_templates(self.assets["templates"].resolve()) if self.spec.templates else ()

        def trained() -> TrainingRecord:
            if self._whole_model_on_hub and data.is_dir() and not downloading:
                return TrainingRecord()  # rescoring downloads no model; `folders` makes up for the check
            return TrainingRecord.read(self.assets.get("adapter", self.assets["base"]).resolve())

        return read_rows(data, split, self.spec.template, self.spec.answers, mixture, trained=trained)

    @property
    def _whole_model_on_hub(self) -> bool:
        return bool(self.spec.base.hub and not self.spec.adapter)

    def pool(self) -> Rows:
        return self.rows("validation", "all")

    def forget(self) -> None:
        self._splits.clear()

    @property
    def base_model(self) -> str:
        """Without an adapter the base is the finetuned model, whose name may tell the task."""
        return str(self.spec.base) if self.spec.adapter else self.spec.model or ""

    def folders(self, *, adapter: bool = True) -> tuple[Path, Path | None]:
        folders = super().folders(adapter=adapter)
        if self._whole_model_on_hub and TrainingRecord.read(folders[0]).digests:
            for split in self._splits:
                self._read_split(split, downloading=True)
        return folders
