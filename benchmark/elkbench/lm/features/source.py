"""The rows and states of one quirky model. With a warm cache, nothing here imports torch or needs a connection."""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from elkbench.common.hardware import Hardware
from elkbench.common.storage import json_digest
from elkbench.errors import CellFailure
from elkbench.lm.data.rows import EASY, HARD, Context, Rows, read_rows
from elkbench.lm.data.templates import read_templates
from elkbench.lm.features import cache
from elkbench.suites.assets import Asset
from elkbench.suites.model import QuirkySpec, Suite

if TYPE_CHECKING:
    from elkbench.lm.features.models import LanguageModel


class QuirkySource:
    def __init__(
        self, spec: QuirkySpec, suite: Suite, hardware: Hardware, before_download: Callable[[], None] = lambda: None
    ) -> None:
        self.spec, self.suite, self.hardware, self._before_download = spec, suite, hardware, before_download
        self._layers: int | None = None
        self.devices: set[str] = set()
        self._splits: dict[str, Rows] = {}
        self._loaded: tuple[bool, LanguageModel] | None = None

    @cached_property
    def assets(self) -> dict[str, Asset]:
        return {role: asset.pinned() for role, asset in self.spec.assets.items()}

    @property
    def revisions(self) -> dict[str, str]:
        """The commits at which the suite's unpinned assets were found."""
        floating = [role for role, asset in self.spec.assets.items() if asset.floating]
        return {str(self.assets[role]): str(self.assets[role].revision) for role in floating}

    def rows(self, split: str, context: Context) -> Rows:
        if split not in self._splits:
            data = self.assets["data"].resolve()
            mixture = read_templates(self.assets["templates"].resolve()) if self.spec.templates else ()
            self._splits[split] = read_rows(data, split, self.spec.template, self.spec.answers, mixture)
        rows = self._splits[split].select(context, self.suite.test_rows if split == "test" else self.suite.fit_rows)
        if not len(rows):
            raise CellFailure("no rows", f"The {split} split of {self.spec.name} has no {context} rows.")
        return rows

    def states(self, rows: Rows, field: str, *, adapter: bool = True) -> NDArray[np.float32]:
        """`last_token`, `pair`, `answer_log_odds`, or `final` (the last layer of `last_token`, cached alone)."""
        gathered: NDArray[np.float32] | None = None
        for places in _blocks(rows):
            values = self._block(rows[places], field, adapter)
            if gathered is None:
                gathered = np.empty((len(rows), *values.shape[1:]), np.float32)
            gathered[places] = values
        assert gathered is not None
        if field in ("last_token", "pair"):
            self._layers = gathered.shape[1]
        return gathered

    def layers(self, rows: Rows) -> int:
        """The model's depth, from the states already read, or else from those of `rows`."""
        return self._layers or self.states(rows, "last_token").shape[1]

    @cached_property
    def _weights(self) -> list[str]:
        return [self.assets[role].identity for role in ("base", "adapter") if role in self.assets]

    def _block(self, rows: Rows, field: str, adapter: bool) -> NDArray[Any]:
        if not adapter and "adapter" not in self.assets:
            raise CellFailure("no adapter", f"{self.spec.name} has no adapter to switch off.")
        model = [self._weights if adapter else self._weights[:1], self.hardware.dtype]
        kind = "final" if field == "final" else "all"
        path = cache.block_path(json_digest(self._weights), model, rows.prompts, rows.answers, kind)
        if found := cache.read_field(path, field, len(rows)):
            self.devices.add(found[1])
            return found[0]
        from elkbench.lm.features.extraction import extract_final_states, extract_states
        from elkbench.lm.features.placement import home_device

        loaded = self.model(adapter=adapter)
        extract = extract_final_states if field == "final" else extract_states
        fields = extract(loaded, loaded.encode(rows), f"Activations of {self.spec.name}")
        arrays = {name: values.float().numpy() for name, values in fields.items()}
        device = home_device(loaded.network).type
        cache.write_block(path, arrays, device)
        self.devices.add(device)
        return arrays[field]

    def folders(self, *, adapter: bool = True) -> tuple[Path, Path | None]:
        """The base model's folder, and the adapter's."""
        self._before_download()
        return self.assets["base"].resolve(), self.assets[
            "adapter"
        ].resolve() if adapter and self.spec.adapter else None

    def model(self, *, adapter: bool = True) -> "LanguageModel":
        """The model, for inference. One is held at a time."""
        from elkbench.lm.features.fast_layers import pack_for_inference
        from elkbench.lm.features.models import load_model

        if self._loaded is None or self._loaded[0] != adapter:
            self._loaded = None
            self._loaded = adapter, load_model(*self.folders(adapter=adapter), self.hardware)
            pack_for_inference(self._loaded[1].network)
        return self._loaded[1]

    def release(self) -> None:
        self._loaded = None


def _blocks(rows: Rows) -> Iterator[NDArray[np.intp]]:
    """Row numbers by character and difficulty band, in a fixed order, so that overlapping selections share files."""
    block = 3 * rows.is_bob + (rows.quantile > EASY) + (rows.quantile >= HARD)
    order = np.argsort(rows.prompts + "\0" + rows.answers[:, 0] + "\0" + rows.answers[:, 1], kind="stable")
    for number in np.unique(block):
        members = order[block[order] == number]
        yield from np.split(members, range(cache.BLOCK_ROWS, len(members), cache.BLOCK_ROWS))
