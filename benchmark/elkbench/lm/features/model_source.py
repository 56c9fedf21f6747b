"""One model with its rows: what a cell reads from. With a warm cache, it needs neither torch nor a connection."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from elkbench.common.devices import free_device_memory
from elkbench.common.hardware import Hardware
from elkbench.common.storage import cache_folder, json_digest, scratch_folder
from elkbench.errors import CellFailure
from elkbench.lm.data.chat import is_conversation
from elkbench.lm.data.rows import Rows
from elkbench.lm.features import cache, model_lock
from elkbench.lm.features.states import ModelStates, States
from elkbench.lm.features.transcripts import response_start
from elkbench.methods import ModelInfo, Read
from elkbench.suites.assets import Asset
from elkbench.suites.model import OwnSpec, QuirkySpec, Suite

if TYPE_CHECKING:
    from elkbench.lm.features.models import LanguageModel
    from elkbench.lm.features.tokens import Encoded

SAMPLE_ROWS = 64  # among which an adapter must change something


class ModelSource(ABC):
    def __init__(
        self,
        spec: QuirkySpec | OwnSpec,
        suite: Suite,
        hardware: Hardware,
        before_download: Callable[[], None] = lambda: None,
    ) -> None:
        self.spec, self.suite, self.hardware, self._before_download = spec, suite, hardware, before_download
        self._blocks: dict[Path, cache.Block] = {}
        self._loaded: tuple[tuple[bool, bool], LanguageModel] | None = None
        self._scratch: Path | None = None
        self._until_release = ExitStack()

    @cached_property
    def assets(self) -> dict[str, Asset]:
        return {role: asset.pinned() for role, asset in self.spec.assets.items()}

    @property
    def revisions(self) -> dict[str, str]:
        """The commits at which the suite's unpinned assets were found."""
        floating = [role for role, asset in self.spec.assets.items() if asset.floating]
        return {str(self.assets[role]): str(self.assets[role].revision) for role in floating}

    @abstractmethod
    def pool(self) -> Rows:
        """The rows of `x.unlabeled`."""

    @property
    @abstractmethod
    def base_model(self) -> str:
        """As `x.base_model`."""

    @abstractmethod
    def forget(self) -> None:
        """Free the rows."""

    def encode(self, model: "LanguageModel", rows: Rows) -> "list[Encoded]":
        return model.encode(rows)

    def responses(self, rows: Rows) -> list[str]:
        """The end of each prompt that `mean` and `all` read. With none, they read the whole prompt."""
        return []

    def require_answers(self, wanted: str) -> None:  # noqa: B027
        """Fail the cell if its rows have no false and true answer."""

    @cached_property
    def private_key(self) -> str:
        """What keeps `private_random` private, if the rows' ids and prompts do not."""
        return ""

    def private_random(self, rows: Rows) -> np.random.Generator:
        """The same on every run, and known only to one who holds the suite's own files: no seed alone gives it."""
        key = json_digest([self.suite.seed, rows.ids.tolist(), rows.prompts.tolist(), self.private_key])
        return np.random.default_rng(int(key, 16))

    def texts(self, rows: Rows, *, adapter: bool = True) -> list[str]:
        """The prompts as the model reads them."""
        if not any(map(is_conversation, rows.prompts)):
            return list(rows.prompts)
        from elkbench.lm.features.models import load_tokenizer
        from elkbench.lm.features.tokens import prompt_text

        tokenizer = load_tokenizer(*self.folders(adapter=adapter))
        return [prompt_text(tokenizer, prompt) for prompt in rows.prompts]

    def states_of(self, parts: Sequence[Rows], *, adapter: bool = True) -> States:
        return ModelStates(self, parts, adapter=adapter)

    def states(self, rows: Rows, field: str, *, adapter: bool = True) -> NDArray[np.float32]:
        """In memory: `last_token`, `pair`, `answer_log_odds`, or `final` (the last layer of `last_token`).

        The first two are computed together, and bring the others. Those alone cost a pass on the prompts only.
        """
        states, index = self.states_of([rows], adapter=adapter), np.arange(len(rows))
        if field not in ("last_token", "pair"):
            return states.field(index, field)
        layers = tuple(range(1, self.info.layers + 1))
        return states.read(index, Read("residual", layers, field.removesuffix("_token")))

    @property
    def devices(self) -> set[str]:
        """Those that computed the states read so far."""
        return {device for block in self._blocks.values() for device in block.devices}

    @cached_property
    def info(self) -> ModelInfo:
        path = cache.block_path(json_digest(self._weights), self._weights[0], np.array([]), np.array([]), "shape")
        if found := cache.read_field(path, "shape", 3):
            layers, width, heads = found[0].tolist()
        else:
            layers, width, heads = (self._loaded[1] if self._loaded else self.model()).shape
            cache.write_block(path, {"shape": np.array([layers, width, heads])}, "")
        return ModelInfo(layers, width, heads, self.base_model)

    @cached_property
    def _weights(self) -> list[str]:
        return [self.assets[role].identity for role in ("base", "adapter") if role in self.assets]

    def block(self, rows: Rows, *, adapter: bool) -> cache.Block:
        """Where the states of exactly these rows are cached."""
        if not adapter and "adapter" not in self.assets:
            raise CellFailure("no adapter", f"{self.spec.name} has no adapter to switch off.")
        model = [
            self._weights if adapter else self._weights[:1],
            self.hardware.dtype,
            rows.as_published,
            *self.responses(rows),
        ]
        path = cache.block_path(json_digest(self._weights), model, rows.prompts, rows.answers, "states")
        return self._blocks.setdefault(path, cache.Block(path))

    def compute(self, block: cache.Block, rows: Rows, read: Read, *, adapter: bool) -> None:
        from elkbench.lm.features.extraction import extract
        from elkbench.lm.features.placement import home_device

        model = self.model(adapter=adapter, gradients=read.gradient)
        encoded = self.encode(model, rows)
        texts = zip(rows.prompts, self.responses(rows), encoded, strict=False)
        starts = [response_start(model.tokenizer, prompt, response, row.prompt) for prompt, response, row in texts]
        with block.writing(home_device(model.network).type) as sink:
            extract(model, encoded, read, sink, label=f"Activations of {self.spec.name}", starts=starts)

    def folders(self, *, adapter: bool = True) -> tuple[Path, Path | None]:
        """The base model's folder, and the adapter's."""
        self._before_download()
        base = self.assets["base"].resolve()
        return base, self.assets["adapter"].resolve() if adapter and self.spec.adapter else None

    def sample(self) -> Rows:
        """Rows on which to check the model: the shortest and the longest of those to fit on, and some others."""
        rows = self.pool()
        by_length = np.argsort([len(prompt) for prompt in rows.prompts])
        return Rows.join([rows[:SAMPLE_ROWS], rows[by_length[[0, -1]]]])

    def model(self, *, adapter: bool = True, gradients: bool = False) -> "LanguageModel":
        """The model, for inference. One is held at a time."""
        from elkbench.lm.features.models import load_model

        if self._loaded is None or self._loaded[0] != (adapter, gradients):
            model_lock.acquire(self)
            self._drop_model()
            model = load_model(
                *self.folders(adapter=adapter),
                self.hardware,
                packed=not gradients,
                sample=lambda model: [row.prompt for row in self.encode(model, self.sample())],
            )
            self._loaded = (adapter, gradients), model
        return self._loaded[1]

    def scratch(self) -> Path:
        """A folder that lasts until `release`. It is in the cache if that can be written, since /tmp may be memory."""
        if self._scratch is None:
            within = cache_folder("activations")
            read_only = within.exists() and not os.access(within, os.W_OK)
            self._scratch = self._until_release.enter_context(scratch_folder(None if read_only else within))
        return self._scratch

    def release(self) -> None:
        self._drop_model()
        model_lock.release(self)
        self._scratch = None
        self._until_release.close()

    def _drop_model(self) -> None:
        if self._loaded is not None:
            self._loaded = None
            free_device_memory()
