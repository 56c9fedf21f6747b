"""Last-token and pair states of every layer."""

from collections.abc import Sequence

import torch
from torch import Tensor

from elkbench.errors import InputError
from elkbench.progress import progress
from elkbench.quirky.models import LanguageModel
from elkbench.quirky.passes import Reader, answer_log_odds
from elkbench.quirky.tokens import Encoded


@torch.no_grad()
def extract_states(model: LanguageModel, rows: Sequence[Encoded], label: str = "Activations") -> dict[str, Tensor]:
    """`last_token` [n, layers, width], `pair` [n, layers, 2, width] and the model's own `answer_log_odds` [n]."""
    sequences = [(*row.prompt, *ending) for row in rows for ending in ((), row.answers[:1], row.answers[1:])]
    reader = Reader.for_sequences(model.network, sequences)
    states: dict[str, Tensor] = {}
    with progress(label, len(sequences)) as advance:
        for trees in reader.batches(sequences):
            found = reader.read(trees).cpu()
            if not found.isfinite().all():
                raise InputError(f"The model's states are NaN or infinite in {found.dtype}. Use --dtype float32.")
            if not states:
                _, layers, width = found.shape
                states["last_token"] = found.new_empty(len(rows), layers, width)
                states["pair"] = found.new_empty(len(rows), layers, 2, width)
            row, ending = torch.tensor([divmod(index, 3) for tree in trees for index in tree.sequences]).T
            bare = ending == 0
            states["last_token"][row[bare]] = found[bare]
            states["pair"][row[~bare], :, ending[~bare] - 1] = found[~bare]
            advance(len(found))
    answers = torch.tensor([row.answers for row in rows])
    return states | {"answer_log_odds": answer_log_odds(model.network, states["last_token"][:, -1], answers).cpu()}
