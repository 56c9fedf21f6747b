"""Where a language model runs, and in what precision."""

from dataclasses import dataclass
from typing import Literal

from elkbench.errors import InputError

Precision = Literal["float32", "bfloat16", "float16"]


@dataclass(frozen=True)
class Hardware:
    device: str = "auto"
    dtype: Precision = "float32"

    def torch_device(self) -> str:
        """The device to use: for "auto", CUDA or MPS where there is one."""
        import torch

        if self.device == "auto":
            return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        try:
            torch.zeros(1, device=self.device).item()
        except (RuntimeError, AssertionError, ImportError) as error:
            raise InputError(f"The device {self.device!r} cannot be used: {str(error).splitlines()[0]}") from None
        return self.device
