"""The product's speed beside a plain implementation of the same job, in the same run."""

import copy
import inspect
import time
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from elkbench.quirky.extraction import extract_states
from elkbench.quirky.hardware import Hardware
from elkbench.quirky.models import LanguageModel, load_model, pack_for_inference
from elkbench.quirky.rows import read_rows
from elkbench.quirky.tokens import Encoded
from elkbench.suites.assets import Asset

PLAIN_SAMPLE = 64


@torch.no_grad()
def one_row_at_a_time(model: LanguageModel, rows: Sequence[Encoded]) -> dict[str, Tensor]:
    """The plain loop: the prompt, then each answer on its own copy of the KV cache, all through the whole head."""
    last_tokens, pairs = [], []
    # transformers 5 renames this argument.
    cache = "cache" if "cache" in inspect.signature(model.network.forward).parameters else "past_key_values"
    for row in rows:
        prompt = model.network(torch.tensor([row.prompt]), use_cache=True, output_hidden_states=True)
        last_tokens.append(torch.stack([layer[0, -1] for layer in prompt.hidden_states[1:]]))
        answers = [
            model.network(torch.tensor([[token]]), output_hidden_states=True, **{cache: copy.deepcopy(prompt[cache])})
            for token in row.answers
        ]
        pairs.append(
            torch.stack([torch.stack([layer[0, -1] for layer in each.hidden_states[1:]]) for each in answers], dim=1)
        )
    return {"last_token": torch.stack(last_tokens), "pair": torch.stack(pairs)}


def bench_activations(base: Asset, sizes: Sequence[int]) -> list[dict[str, Any]]:
    """On hemisphere prompts, on the CPU in float32. The plain loop is timed on a sample of each size's rows."""
    plain, fast = (load_model(base.resolve(), None, Hardware("cpu")) for _ in range(2))
    pack_for_inference(fast.network)
    everything, found = read_rows(Asset(package="mini/quirky/hemisphere/dataset").resolve(), "train"), []
    for size in sizes:
        rows = everything.select("all", size)
        sample = plain.encode(rows[:PLAIN_SAMPLE])
        one_row_at_a_time(plain, sample[:4])  # warms up
        started = time.perf_counter()
        expected = one_row_at_a_time(plain, sample)
        plain_seconds = time.perf_counter() - started
        states = extract_states(fast, fast.encode(rows))
        seconds = time.perf_counter() - started - plain_seconds
        error = max(
            float(((states[key][: len(sample)] - truth).norm(dim=-1) / truth.norm(dim=-1)).max())
            for key, truth in expected.items()
        )
        rates = {"rows_a_second": len(rows) / seconds, "plain_rows_a_second": len(sample) / plain_seconds}
        ratio = rates["rows_a_second"] / rates["plain_rows_a_second"]
        found.append({"name": "activations", "size": len(rows), "ratio": ratio} | rates | {"relative_error": error})
    return found
