"""The prompts that a model was finetuned on, kept beside its weights, so that none of them is ever scored."""

import base64
import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from elkbench.common.storage import require_format
from elkbench.errors import InputError

FILE = "training_prompts.json"
FORMAT = 1
DIGEST_BYTES = 6  # a million prompts on each side collide by chance once in 300 datasets


def _digest(prompt: str) -> bytes:
    return hashlib.sha256(prompt.encode(errors="surrogatepass")).digest()[:DIGEST_BYTES]


@dataclass(frozen=True)
class TrainingRecord:
    digests: frozenset[bytes] = frozenset()

    def __contains__(self, prompt: str) -> bool:
        return _digest(prompt) in self.digests

    @staticmethod
    def of(prompts: Iterable[str]) -> "TrainingRecord":
        return TrainingRecord(frozenset(map(_digest, prompts)))

    @staticmethod
    def read(model: Path) -> "TrainingRecord":
        """The record in a model's or an adapter's folder. It is empty for one that was trained by other code."""
        if not (model / FILE).exists():
            return TrainingRecord()
        try:
            stored = json.loads((model / FILE).read_bytes())
            require_format(stored["format"], FORMAT, FILE)
            joined = base64.b64decode(stored["digests"], validate=True)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"The {FILE} of {model.name} is damaged: {error!r}") from None
        return TrainingRecord(frozenset(joined[at : at + DIGEST_BYTES] for at in range(0, len(joined), DIGEST_BYTES)))

    def write(self, model: Path) -> None:
        joined = base64.b64encode(b"".join(sorted(self.digests))).decode()
        (model / FILE).write_text(json.dumps({"format": FORMAT, "digests": joined}), encoding="utf-8")
