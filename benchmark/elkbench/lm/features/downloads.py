"""What a run will download and need, said before it starts."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from elkbench.common.hardware import Hardware
from elkbench.common.progress import stderr
from elkbench.errors import InputError
from elkbench.lm.features.cache import limit_bytes
from elkbench.suites.assets import Asset
from elkbench.suites.model import OwnSpec, QuirkySpec, Suite

BYTES = {"float32": 4, "float16": 2, "bfloat16": 2}


class Forecast:
    def __init__(self, specs: Sequence[QuirkySpec | OwnSpec], suite: Suite, hardware: Hardware) -> None:
        self.specs, self.suite, self.hardware, self._announced = specs, suite, hardware, False

    def announce(self) -> None:
        """Once a run. It touches every repository, so a gated or missing one stops the run now and not hours in."""
        on_hub = dict.fromkeys(asset for spec in self.specs for asset in spec.assets.values() if asset.hub)
        if self._announced or not on_hub:
            return
        self._announced = True
        from huggingface_hub.constants import HF_HUB_CACHE

        found = {asset: asset.hub_sizes() for asset in on_hub}
        download = sum(missing for _, missing in found.values())
        if not download:
            return
        needs = [self._needs(base, found[base][0]) for base in on_hub if base in {spec.base for spec in self.specs}]
        weights, states = max(needs, key=sum, default=(0, 0))
        cached = min(states * len(self.specs), max(states, limit_bytes()))
        stderr.print(
            f"To download: {download / 1e9:.2f} GB. Disk needed, with cached activations: up to "
            f"{(download + cached) / 1e9:.1f} GB. Memory needed: {weights / 1e9:.1f} GB for the largest model in "
            f"{self.hardware.dtype}, and up to {2 * states / 1e9:.1f} GB for its activations."
        )
        Path(HF_HUB_CACHE).mkdir(parents=True, exist_ok=True)
        if download > (free := shutil.disk_usage(HF_HUB_CACHE).free):
            raise InputError(
                f"The disk has only {free / 1e9:.1f} GB free. Pick fewer models with --task, or set HF_HOME."
            )

    def _needs(self, base: Asset, stored_bytes: int) -> tuple[float, float]:
        """The bytes of a model in memory, and of one cell's states."""
        within = f"{base.within}/config.json" if base.within else "config.json"
        config = json.loads(base.model_copy(update={"within": within, "sha256": None}).resolve().read_bytes())
        stored = BYTES.get(config.get("dtype") or config.get("torch_dtype"), 4)
        layers = config.get("num_hidden_layers") or config.get("n_layer", 0)
        width = config.get("hidden_size") or config.get("n_embd", 0)
        rows = self.suite.fit_rows + 2 * self.suite.test_rows
        return stored_bytes * BYTES[self.hardware.dtype] / stored, rows * 3 * layers * width * 4
