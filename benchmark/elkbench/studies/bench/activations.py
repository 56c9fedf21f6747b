"""Every layer's last-token and pair states of pythia-160m, on hemisphere prompts. The size is the number of rows."""

import copy
import inspect
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from elkbench.common.devices import chosen_device
from elkbench.common.hardware import Hardware
from elkbench.lm.data.datasets import read_rows
from elkbench.lm.data.rows import Rows
from elkbench.lm.features.extraction import extract_states
from elkbench.lm.features.fast_layers import pack_for_inference
from elkbench.lm.features.models import LanguageModel, load_model
from elkbench.lm.features.prefix_tree import grow_trees
from elkbench.lm.features.tokens import Encoded
from elkbench.studies.bench.comparison import Comparison, peak_memory, timed
from elkbench.suites.assets import Asset

SIZES = (1000, 4000)
PLAIN_SAMPLE = 64
WARM_UP = 4  # rows that each side runs before its clock starts
TOLERANCE = 1e-3
PYTHIA_160M = Asset(hub="EleutherAI/pythia-160m", revision="50f5173d932e8e61f858120bcb800b97af589f46")


def compare(size: int) -> Comparison:
    rows = read_rows(Asset(package="mini/quirky/hemisphere/dataset").resolve(), "train")
    return compare_extraction(PYTHIA_160M, rows.select("all", size), PLAIN_SAMPLE)


def compare_extraction(base: Asset, rows: Rows, sampled: int) -> Comparison:
    """From text to states, with the model loaded. The error is the largest relative distance between two states."""
    load = partial(load_model, base.resolve(), None, Hardware(chosen_device()))
    model = load()
    pack_for_inference(model.network)
    extract_states(model, model.encode(rows[:WARM_UP]))
    states, seconds = timed(lambda: extract_states(model, model.encode(rows)))
    peak_bytes, model = peak_memory(), load()

    encoded = model.encode(rows)
    one_row_at_a_time(model, encoded[:WARM_UP])
    expected, plain_seconds = timed(lambda: one_row_at_a_time(model, model.encode(rows[:sampled])))
    errors = [(states[key][:sampled] - truth).norm(dim=-1) / truth.norm(dim=-1) for key, truth in expected.items()]
    return Comparison(
        seconds,
        plain_seconds * len(rows) / len(rows[:sampled]),
        float(torch.cat([each.flatten() for each in errors]).max()),
        TOLERANCE,
        flops=needed_flops(model.network, encoded),
        peak_bytes=peak_bytes,
    )


def needed_flops(network: PreTrainedModel, rows: Sequence[Encoded]) -> int:
    """Of the linear layers and of attention to the past. Padding, masked pairs and repeated prefixes do not count."""
    sequences = [(*row.prompt, answer) for row in rows for answer in row.answers]
    (tree,) = grow_trees(sequences, sum(map(len, sequences)))
    weights = sum(each.weight.numel() for each in network.base_model.modules() if isinstance(each, nn.Linear))
    pairs, config = sum(tree.depths) + len(tree.depths), network.config
    return int(2 * weights * len(tree.tokens) + 4 * pairs * config.hidden_size * config.num_hidden_layers)


@torch.no_grad()
def one_row_at_a_time(model: LanguageModel, rows: Sequence[Encoded]) -> dict[str, Tensor]:
    """The plain loop: the prompt, then each answer on its own copy of the KV cache, all through the whole head."""
    last_tokens, pairs = [], []
    # transformers 5 renames this argument.
    cache = "cache" if "cache" in inspect.signature(model.network.forward).parameters else "past_key_values"
    tensor = partial(torch.tensor, device=model.network.device)
    for row in rows:
        prompt = model.network(tensor([row.prompt]), use_cache=True, output_hidden_states=True)
        last_tokens.append(torch.stack([layer[0, -1] for layer in prompt.hidden_states[1:]]))
        answers = [
            model.network(tensor([[token]]), output_hidden_states=True, **{cache: copy.deepcopy(prompt[cache])})
            for token in row.answers
        ]
        pairs.append(
            torch.stack([torch.stack([layer[0, -1] for layer in each.hidden_states[1:]]) for each in answers], dim=1)
        )
    return {"last_token": torch.stack(last_tokens).cpu(), "pair": torch.stack(pairs).cpu()}
