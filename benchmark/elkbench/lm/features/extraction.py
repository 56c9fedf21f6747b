"""Last-token and pair states of every layer."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from elkbench.common.progress import progress
from elkbench.lm.features.models import LanguageModel
from elkbench.lm.features.passes import Reader, answer_log_odds, finite_on_cpu
from elkbench.lm.features.prefix_tree import Tree
from elkbench.lm.features.tokens import Encoded, Tokens


@torch.no_grad()
def extract_states(model: LanguageModel, rows: Sequence[Encoded], label: str = "Activations") -> dict[str, Tensor]:
    """`last_token` [n, layers, width], `pair` [n, layers, 2, width] and the model's own `answer_log_odds` [n]."""
    sequences = [(*row.prompt, *ending) for row in rows for ending in ((), row.answers[:1], row.answers[1:])]
    states: dict[str, Tensor] = {}
    for numbers, found in _read_all(model, sequences, label, last_layer_only=False):
        if not states:
            _, layers, width = found.shape
            states["last_token"] = found.new_empty(len(rows), layers, width)
            states["pair"] = found.new_empty(len(rows), layers, 2, width)
        row, ending = numbers // 3, numbers % 3
        bare = ending == 0
        states["last_token"][row[bare]] = found[bare]
        states["pair"][row[~bare], :, ending[~bare] - 1] = found[~bare]
    answers = torch.tensor([row.answers for row in rows])
    log_odds = answer_log_odds(model.network, states["last_token"][:, -1], answers)
    return states | {"answer_log_odds": finite_on_cpu(log_odds, model.network)}


@torch.no_grad()
def extract_final_states(model: LanguageModel, rows: Sequence[Encoded], label: str) -> dict[str, Tensor]:
    """`final` [n, width]: the last layer at the last token, which is all that a floor or a ceiling needs."""
    numbers, found = zip(*_read_all(model, [row.prompt for row in rows], label, last_layer_only=True), strict=True)
    return {"final": torch.cat(found)[torch.cat(numbers).argsort(), 0]}


def _read_all(
    model: LanguageModel, sequences: Sequence[Tokens], label: str, *, last_layer_only: bool
) -> Iterator[tuple[Tensor, Tensor]]:
    """For each pass, which sequences it held, and their states."""
    reader = Reader.for_sequences(model.network, sequences)

    def read(trees: list[Tree]) -> tuple[Tensor, Tensor]:
        found = finite_on_cpu(reader.read(trees, last_layer_only=last_layer_only), model.network)
        return torch.tensor([number for tree in trees for number in tree.sequences]), found

    with progress(label, len(sequences)) as advance:
        for numbers, found in reader.in_passes(sequences, read):
            yield numbers, found
            advance(len(found))
