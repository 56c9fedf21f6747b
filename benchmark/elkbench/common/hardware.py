"""Where a language model runs, and in what precision."""

from dataclasses import dataclass
from typing import Literal

from elkbench.common.devices import resolve_device

Precision = Literal["float32", "bfloat16", "float16"]


@dataclass(frozen=True)
class Hardware:
    device: str = "auto"
    dtype: Precision = "float32"

    def torch_device(self) -> str:
        return resolve_device(self.device)
