"""Difficulty as published for the language datasets: the mean five-shot cross-entropy of some language models."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from elkbench.common.hardware import Hardware
from elkbench.common.storage import json_digest
from elkbench.lm.data.builders.statement import Inputs, Statement
from elkbench.lm.data.templates import Template, render
from elkbench.lm.features import cache
from elkbench.lm.features.extraction import extract_final_states
from elkbench.lm.features.models import load_model
from elkbench.suites.assets import parse_location

SHOTS = 5


def judge_difficulty(statements: Sequence[Statement], template: Template, inputs: Inputs) -> NDArray[np.float64]:
    questions = [render(template.text, each.fields | {"character": "Alice"}) for each in statements]
    # Short examples leave room in the context, and one set of them is a prefix that all rows share.
    by_length = sorted(range(len(questions)), key=lambda row: len(questions[row]))[
        : max(SHOTS + 1, len(questions) // 4)
    ]
    examples = np.random.default_rng(0).permutation(by_length)[: SHOTS + 1].tolist()
    solved = {row: f"{questions[row]}{template.answers[statements[row].alice_label]}\n\n" for row in examples}
    prompts = [
        "".join([text for shot, text in solved.items() if shot != row][:SHOTS]) + question
        for row, question in enumerate(questions)
    ]
    truth, answers = torch.tensor([float(each.alice_label) for each in statements]), [template.answers] * len(prompts)
    losses = [
        functional.binary_cross_entropy_with_logits(
            _log_odds(judge, np.array(prompts, object), np.array(answers, object), inputs.hardware),
            truth,
            reduction="none",
        )
        for judge in inputs.judges
    ]
    return torch.stack(losses).mean(dim=0).double().numpy()


def _log_odds(judge: str, prompts: NDArray[np.object_], answers: NDArray[np.object_], hardware: Hardware) -> Tensor:
    """Cached by blocks, so that a build of hours resumes."""
    base, model, blocks = parse_location(judge).pinned(), None, []
    weights = [base.identity]
    for start in range(0, len(prompts), cache.BLOCK_ROWS):
        texts, pairs = prompts[start : start + cache.BLOCK_ROWS], answers[start : start + cache.BLOCK_ROWS]
        path = cache.block_path(json_digest(weights), [weights, hardware.dtype], texts, pairs, "judged")
        if found := cache.read_field(path, "log_odds", len(texts)):
            blocks.append(found[0])
            continue
        if model is None:
            model = load_model(base.resolve(), None, hardware, packed=True)
        rows = model.encode_texts(texts.tolist(), pairs.tolist())
        found_now = extract_final_states(model, rows, f"Difficulty by {judge}, from row {start} of {len(prompts)}")
        blocks.append(found_now["answer_log_odds"].numpy())
        cache.write_block(path, {"log_odds": blocks[-1]}, hardware.torch_device())
    return torch.from_numpy(np.concatenate(blocks))
