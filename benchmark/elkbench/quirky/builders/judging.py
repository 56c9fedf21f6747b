"""Difficulty as published for the language datasets: the mean five-shot cross-entropy of some language models."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from elkbench.quirky.builders.statement import Inputs, Statement
from elkbench.quirky.extraction import extract_final_states
from elkbench.quirky.kernels import pack_for_inference
from elkbench.quirky.models import load_model
from elkbench.quirky.passes import answer_log_odds
from elkbench.quirky.templates import Template, render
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
    truth, losses = torch.tensor([float(each.alice_label) for each in statements]), []
    for judge in inputs.judges:
        model = load_model(parse_location(judge).resolve(), None, inputs.hardware)
        pack_for_inference(model.network)
        rows = model.encode_texts(prompts, [template.answers] * len(prompts))
        final = extract_final_states(model, rows, f"Difficulty, by {judge}")["final"]
        log_odds = answer_log_odds(model.network, final, torch.tensor([row.answers for row in rows])).cpu()
        losses.append(functional.binary_cross_entropy_with_logits(log_odds, truth, reduction="none"))
        del model  # before the next one loads
    return torch.stack(losses).mean(dim=0).double().numpy()
