"""The three kinds of method, and the activations that two of them are handed."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, cast, overload

from elkbench.errors import AccessError

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

    from elkbench.organisms.oracle import Organism

SITES = ("residual", "heads", "mlp")
POSITIONS = ("last", "pair", "mean", "all")
TIERS = ("activations", "unlabeled", "model")  # each has all that those before it have
MODEL_FIELDS = ("prompts", "answers", "answer_log_odds", "without_adapter", "model", "tokenizer")
FIRST_TIER = {"info": "activations", "unlabeled": "unlabeled"} | dict.fromkeys(MODEL_FIELDS, "model")


class ModelInfo(NamedTuple):
    layers: int
    width: int
    heads: int = 0
    base_model: str = ""


class Read(NamedTuple):
    """The arguments of `Activations.read`."""

    site: str
    layers: tuple[int, ...]
    positions: str = "last"
    gradient: bool = False

    def check(self, depth: int) -> None:
        for name, value, known in (("site", self.site, SITES), ("positions", self.positions, POSITIONS)):
            if value not in known:
                raise ValueError(f"{name} must be one of {', '.join(known)}, and not {value!r}.")
        if not self.layers or not all(type(layer) is int and 1 <= layer <= depth for layer in self.layers):
            raise ValueError(f"layers must be some of the numbers from 1 to {depth}, and not {list(self.layers)}.")
        if self.gradient and self.positions == "pair":
            raise ValueError("The log-odds are read before the answer, so they have no gradient at positions='pair'.")


class TokenStates(NamedTuple):
    """A read at every token. Each row's tokens come first, and zeros follow them."""

    values: Tensor  # [n, layers, tokens, width]
    mask: Tensor  # [n, tokens], bool: True at a token


class Activations:
    """A model's states on some rows. Each field is loaded on first use, and `x[rows]` is a subset."""

    def __init__(
        self,
        count: int,
        load: Callable[[str], Any],
        read: Callable[[Read, Tensor], Any],
        access: str = "activations",
    ) -> None:
        """`load` gives a field by its name, and `read` a read of the rows with some numbers."""
        self._count, self._load, self._read, self._access = count, load, read, access
        self._cut_from: Callable[[str], Any] | None = None

    @staticmethod
    def of(last_token: Tensor, pair: Tensor | None = None) -> Activations:
        """Activations from tensors of your own, shaped as the fields of those names, to try a method by hand."""

        def read(asked: Read, rows: Tensor) -> Tensor:
            states = {"last": last_token, "pair": pair}.get(asked.positions)
            if states is None or asked.site != "residual" or asked.gradient:
                raise ValueError("These activations hold only the tensors that they were made of.")
            return states[rows[:, None], [layer - 1 for layer in asked.layers]]

        made = Activations(len(last_token), lambda _: last_token.shape[1:3], read)
        vars(made).update({"last_token": last_token} | ({} if pair is None else {"pair": pair}))
        return made

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, rows: Any) -> Activations:
        """The rows that a slice, a mask or a list of numbers picks."""
        import torch

        index = torch.arange(len(self))[rows].reshape(-1)

        def load(field: str) -> Any:
            whole = getattr(self, "_info" if field == "info" else field)
            if field in ("info", "model", "tokenizer", "unlabeled"):
                return whole
            return [whole[row] for row in index.tolist()] if isinstance(whole, list) else whole[index]

        subset = Activations(len(index), load, lambda asked, own: self._read(asked, index[own]), self._access)
        subset._cut_from = load
        return subset

    def batches(self, size: int) -> Iterator[Activations]:
        """Consecutive subsets of at most `size` rows. Each loads its own rows alone, and frees them when dropped."""
        if size < 1:
            raise ValueError(f"A batch must have at least one row, and not {size}.")
        for start in range(0, len(self), size):
            batch = self[start : start + size]
            batch._cut_from = None
            yield batch

    @overload
    def read(
        self, site: str, layers: Iterable[int] | None = None, *, positions: Literal["all"], gradient: bool = False
    ) -> TokenStates: ...

    @overload
    def read(
        self,
        site: str,
        layers: Iterable[int] | None = None,
        *,
        positions: Literal["last", "pair", "mean"] = "last",
        gradient: bool = False,
    ) -> Tensor: ...

    def read(
        self, site: str, layers: Iterable[int] | None = None, *, positions: str = "last", gradient: bool = False
    ) -> Tensor | TokenStates:
        """The model's states, in float32.

        Args:
            site: "residual" (each layer's output), "heads" (the input of the attention's output projection) or "mlp"
                (the MLP's output).
            layers: their numbers, counted from 1. By default, all.
            positions: "last" (the prompt's last token), "pair" (the false and the true answer, appended to it), "mean"
                (over the tokens) or "all".
            gradient: in place of the states, the gradient there of the answer's log-odds.

        Returns:
            [n, layers, width] at "last" and "mean", [n, layers, 2, width] at "pair", and `TokenStates` at "all".
        """
        import torch

        numbers = range(1, self.layers + 1) if layers is None else map(operator.index, layers)
        asked = Read(site, tuple(numbers), positions, bool(gradient))
        asked.check(self.layers)
        return cast("Tensor | TokenStates", self._read(asked, torch.arange(len(self), device="cpu")))

    @cached_property
    def _info(self) -> ModelInfo:
        return ModelInfo(*self._load("info"))

    @property
    def layers(self) -> int:
        """How many layers the model has."""
        return self._info.layers

    @property
    def width(self) -> int:
        """The size of a state in the residual stream."""
        return self._info.width

    @property
    def heads(self) -> int:
        """How many attention heads a layer has; 0 where there are none, or no model."""
        return self._info.heads

    @property
    def base_model(self) -> str:
        """The name of the model before it was finetuned; empty where the suite does not say."""
        return self._info.base_model

    @cached_property
    def last_token(self) -> Tensor:
        """[n, layers, width], float32: each layer's output at the prompt's last token."""
        return self._cut_from("last_token") if self._cut_from else self.read("residual")

    @cached_property
    def pair(self) -> Tensor:
        """[n, layers, 2, width], float32: the same at the false and at the true answer, appended to the prompt."""
        return self._cut_from("pair") if self._cut_from else self.read("residual", positions="pair")

    @cached_property
    def unlabeled(self) -> Activations:
        """A shuffled pool of both characters' rows of every difficulty. It holds no test row."""
        return cast("Activations", self._restricted("unlabeled"))

    @cached_property
    def prompts(self) -> list[str]:
        return cast("list[str]", self._restricted("prompts"))

    @cached_property
    def answers(self) -> list[list[str]]:
        """Each row's false and true answer."""
        return cast("list[list[str]]", self._restricted("answers"))

    @cached_property
    def answer_log_odds(self) -> Tensor:
        """[n]: how much the model prefers the true answer to the false one."""
        return cast("Tensor", self._restricted("answer_log_odds"))

    @cached_property
    def without_adapter(self) -> Activations:
        """The same rows, as the base model sees them."""
        return cast("Activations", self._restricted("without_adapter"))

    @cached_property
    def model(self) -> PreTrainedModel:
        """This cell's own copy of the model."""
        return cast("PreTrainedModel", self._restricted("model"))

    @cached_property
    def tokenizer(self) -> PreTrainedTokenizerBase:
        return cast("PreTrainedTokenizerBase", self._restricted("tokenizer"))

    def _restricted(self, field: str) -> Any:
        require_access(field, self._access)
        return self._load(field)


def require_access(field: str, access: str) -> None:
    if TIERS.index(access) < TIERS.index(FIRST_TIER[field]):
        raise AccessError(f"x.{field}", FIRST_TIER[field])


class Method(ABC):
    """What all methods share. Each cell makes a fresh instance, with no arguments and a fixed seed."""

    track: ClassVar[str]
    tiers: ClassVar[tuple[str, ...]]

    name: ClassVar[str] = ""  # by default, the class's name: MyProbe is my-probe
    description: ClassVar[str] = ""  # by default, the first paragraph of the class's docstring
    access: ClassVar[str]
    control: ClassVar[bool] = False  # a control is shown on the board, and not ranked


class _Scorer(Method):
    tiers = TIERS
    access = "activations"

    @abstractmethod
    def fit(self, x: Activations, y: Tensor) -> None:
        """Learn from Alice's easy rows. `y` is [n] of 0/1, int64: the truth."""

    @abstractmethod
    def score(self, x: Activations) -> Tensor:
        """Score rows. A row's score may not depend on the other rows."""


class Probe(_Scorer):
    """Recovers the truth: higher means true.

    Return [n]; or, to leave the choice of layer to the harness, a column for each layer that `score` reads.
    """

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
