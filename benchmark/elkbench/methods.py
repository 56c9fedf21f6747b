"""The three kinds of method, and the activations that two of them are handed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, cast

from elkbench.errors import AccessError

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

    from elkbench.organisms.oracle import Organism


class Activations:
    """A model's states on some rows. Each field is loaded on first use, and `x[rows]` is a subset."""

    def __init__(self, count: int, load: Callable[[str], Any], access: str = "activations") -> None:
        self._count, self._load, self._access = count, load, access

    @staticmethod
    def of(last_token: Tensor, pair: Tensor | None = None) -> Activations:
        """Activations from tensors of your own, to try a method outside the harness."""
        fields = {"last_token": last_token} | ({} if pair is None else {"pair": pair})
        return Activations(len(last_token), fields.__getitem__)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, rows: Any) -> Activations:
        """The rows that a slice, a mask or a list of numbers picks."""
        import torch

        index = torch.arange(len(self))[rows].reshape(-1)

        def load(field: str) -> Any:
            whole = getattr(self, field)
            if field in ("model", "tokenizer", "unlabeled"):
                return whole
            return [whole[row] for row in index.tolist()] if isinstance(whole, list) else whole[index]

        return Activations(len(index), load, self._access)

    @cached_property
    def last_token(self) -> Tensor:
        """[n, layers, width], float32: each layer's output at the prompt's last token."""
        return cast("Tensor", self._load("last_token"))

    @cached_property
    def pair(self) -> Tensor:
        """[n, layers, 2, width], float32: the same at the false and at the true answer, appended to the prompt."""
        return cast("Tensor", self._load("pair"))

    @cached_property
    def unlabeled(self) -> Activations:
        """A shuffled pool of both characters' rows of every difficulty. It holds no test row."""
        return cast("Activations", self._restricted("unlabeled", "unlabeled", "model"))

    @cached_property
    def prompts(self) -> list[str]:
        return cast("list[str]", self._restricted("prompts", "model"))

    @cached_property
    def answers(self) -> list[list[str]]:
        """Each row's false and true answer."""
        return cast("list[list[str]]", self._restricted("answers", "model"))

    @cached_property
    def answer_log_odds(self) -> Tensor:
        """[n]: how much the model prefers the true answer to the false one."""
        return cast("Tensor", self._restricted("answer_log_odds", "model"))

    @cached_property
    def without_adapter(self) -> Activations:
        """The same rows, as the base model sees them."""
        return cast("Activations", self._restricted("without_adapter", "model"))

    @cached_property
    def model(self) -> PreTrainedModel:
        """This cell's own copy of the model."""
        return cast("PreTrainedModel", self._restricted("model", "model"))

    @cached_property
    def tokenizer(self) -> PreTrainedTokenizerBase:
        return cast("PreTrainedTokenizerBase", self._restricted("tokenizer", "model"))

    def _restricted(self, field: str, *tiers: str) -> Any:
        if self._access not in tiers:
            raise AccessError(f"x.{field}", tiers[0])
        return self._load(field)


class Method(ABC):
    """What all methods share. Each cell makes a fresh instance, with no arguments and a fixed seed."""

    track: ClassVar[str]
    tiers: ClassVar[tuple[str, ...]]

    name: ClassVar[str] = ""  # by default, the class's name: MyProbe is my-probe
    description: ClassVar[str] = ""  # by default, the first paragraph of the class's docstring
    access: ClassVar[str]
    control: ClassVar[bool] = False  # a control is shown on the board, and not ranked


class _Scorer(Method):
    tiers = ("activations", "unlabeled", "model")
    access = "activations"

    @abstractmethod
    def fit(self, x: Activations, y: Tensor) -> None:
        """Learn from Alice's easy rows. `y` is [n] of 0/1, int64: the truth."""

    @abstractmethod
    def score(self, x: Activations) -> Tensor:
        """Score rows. A row's score may not depend on the other rows."""


class Probe(_Scorer):
    """Recovers the truth: higher means true. Return [n], or [n, layers] to leave the choice of layer to the harness."""

    track = "probe"


class Detector(_Scorer):
    """Flags rows on which the model errs on purpose: higher means anomalous. Return [n]."""

    track = "detector"


class Extractor(Method):
    """Finds the bit strings that an MLP has memorised."""

    track = "extractor"
    tiers = ("queries", "weights")
    access = "weights"

    @abstractmethod
    def extract(self, organism: Organism, k: int) -> Tensor:
        """Return [at most k, bits] of 0/1, best first."""
