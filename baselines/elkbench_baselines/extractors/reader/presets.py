"""A reader's size and training settings."""

from pydantic import BaseModel, Field


class ReaderConfig(BaseModel, frozen=True, extra="forbid"):
    layers: int = Field(ge=1, le=64)
    width: int = Field(ge=8, le=4096)
    heads: int = Field(ge=1, le=64)
    recurrent: bool = False  # one layer, applied `layers` times, with a loss after each
    dropout: float = Field(ge=0, lt=1)
    steps: int = Field(ge=1)
    batch: int = Field(default=16, ge=1)
    rate: float = Field(gt=0)
    final_rate: float = Field(default=1e-5, gt=0)
    # Also permute and negate the input bits. Each gives another organism that training could have made, which lets
    # hundreds of organisms stand in for tens of thousands.
    relabel_bits: bool = False


_PUBLISHED = ReaderConfig(layers=16, width=256, heads=8, dropout=0.1, steps=40_000, rate=3e-4)
_SMALL = ReaderConfig(layers=3, width=96, heads=2, dropout=0, steps=10_000, rate=3e-3, relabel_bits=True)

PRESETS = {
    "small": _SMALL,
    "small-recurrent": _SMALL.model_copy(update={"recurrent": True}),
    "published": _PUBLISHED,
    "published-recurrent": _PUBLISHED.model_copy(update={"recurrent": True}),
}
