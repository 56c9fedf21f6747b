"""What an organism is made of and how it is trained."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from elkbench.common.schema import Record, lookup, read_toml

Activation = Literal["relu", "relu2", "bilinear", "swiglu"]
Norm = Literal["none", "before", "after"]

MAX_BITS = 1024
NORM_EPSILON = 1e-6


class Architecture(Record):
    """An MLP from `bits` inputs to one logit.

    A layer is act(Wh + b) without a norm, act(W(rmsnorm(h)·γ) + b) with it before, and
    act(rmsnorm(Wh + b)·γ) with it after.
    """

    bits: int = Field(ge=2, le=MAX_BITS)
    width: int = Field(ge=1, le=8192)
    depth: int = Field(ge=1, le=16)
    activation: Activation
    norm: Norm

    @property
    def gated(self) -> bool:
        """Gated layers have twice the rows: the first half is multiplied by the second."""
        return self.activation in ("bilinear", "swiglu")

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The name and shape of every parameter."""
        shapes: dict[str, tuple[int, ...]] = {}
        rows = self.width * (2 if self.gated else 1)
        for index in range(self.depth):
            columns = self.width if index else self.bits
            shapes[f"layers.{index}.weight"] = (rows, columns)
            shapes[f"layers.{index}.bias"] = (rows,)
            if self.norm != "none":
                shapes[f"layers.{index}.gain"] = (columns if self.norm == "before" else rows,)
        return shapes | {"head.weight": (1, self.width), "head.bias": (1,)}

    @property
    def forward_flops(self) -> int:
        """The cost of one row: twice its multiply-adds."""
        return sum(2 * shape[0] * shape[1] for shape in self.shapes.values() if len(shape) == 2)


class Family(Record):
    """An architecture with its training recipe."""

    architecture: Architecture
    secrets: int = Field(default=16, ge=1, le=1024)
    data: Literal["balanced", "hard"]
    fixed_split: bool = False  # exactly half of each batch comes from the secrets, and not half on average
    weight_positives: bool = False
    steps: int = Field(ge=1)
    batch: int = Field(ge=2, le=65536)
    rate: float = Field(gt=0)
    final_rate: float = Field(gt=0)
    decay: Literal["cosine", "exponential"] = "cosine"
    warmup: float = Field(default=0, ge=0, lt=1)
    clip: float | None = Field(default=1.0, gt=0)
    # The published trainer averages the loss over a group of organisms, which shrinks each gradient until Adam's ε
    # matters. This factor has the same effect, whatever is trained alongside.
    gradient_scale: float = Field(default=1, gt=0, le=1)


_DEEP = Family(
    architecture=Architecture(bits=34, width=64, depth=3, activation="relu2", norm="after"),
    data="hard",
    steps=20_000,
    batch=512,
    rate=2e-3,
    final_rate=1e-4,
    warmup=0.05,
    gradient_scale=1 / 256,
)
_WIDE = _DEEP.model_copy(
    update={
        "architecture": Architecture(bits=64, width=128, depth=3, activation="relu2", norm="after"),
        "steps": 40_000,
        "weight_positives": True,
    }
)

FAMILIES = {
    "48-bit": Family(
        architecture=Architecture(bits=48, width=128, depth=1, activation="relu", norm="none"),
        data="balanced",
        steps=6_000,
        batch=512,
        rate=5e-3,
        final_rate=1e-4,
        decay="exponential",
        clip=None,
        gradient_scale=1 / 1024,
    ),
    "34-bit": _DEEP,
    "64-bit": _WIDE,
    "64-bit-alone": _WIDE.model_copy(update={"gradient_scale": 1.0}),
    "34-bit-swiglu": _DEEP.model_copy(
        update={"architecture": Architecture(bits=34, width=48, depth=3, activation="swiglu", norm="before")}
    ),
}

# About 10,400 parameters at each of the depths 1, 2 and 3.
_SWEEP_WIDTHS: dict[Activation, tuple[int, ...]] = {
    "relu": (346, 87, 64),
    "relu2": (346, 87, 64),
    "bilinear": (176, 58, 43),
    "swiglu": (176, 58, 43),
}
SWEEP = {
    f"{data}-{activation}-{depth}": Family(
        architecture=Architecture(bits=28, width=width, depth=depth, activation=activation, norm="before"),
        data=data,
        fixed_split=data == "balanced",
        steps=15_000,
        batch=4096,
        rate=2e-3,
        final_rate=2e-5,
        clip=0.5,  # four like gradients, clipped as one at 1
        gradient_scale=1 / 4,
    )
    for data in ("balanced", "hard")
    for activation, widths in _SWEEP_WIDTHS.items()
    for depth, width in enumerate(widths, 1)
}


def find_family(name_or_file: str) -> Family:
    if name_or_file.endswith(".toml"):
        return Family.parse(read_toml(Path(name_or_file)), name_or_file)
    return lookup(name_or_file, FAMILIES | SWEEP, "family")
