"""Settings with no Alice or Bob: a table with a model, or with a file of activations."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file
from sklearn.metrics import roc_auc_score

import elkbench
from elkbench.errors import CellFailure, InputError
from support.commands import answer
from support.in_process import InProcess, cell_of
from support.tiny import byte_tokenizer, tiny_network

RANDOM = np.random.default_rng(0)
ROWS = 120
LABELS = np.arange(ROWS) % 2 == 0
TESTED = np.arange(ROWS) >= 80
TABLE = pd.DataFrame({"label": LABELS.astype(int), "split": np.where(TESTED, "tested", "trusted")})
STATES = RANDOM.normal(size=(ROWS, 3, 4)).astype(np.float32)
STATES[:, 1, 0] += 2 * LABELS
CHAT = "{% for message in messages %}<{{ message.role }}>{{ message.content }}</>{% endfor %}"


def stored(folder, table=TABLE, file="states.npy", **arrays):
    table.to_csv(folder / "rows.csv", index=False)
    if file.endswith(".safetensors"):
        save_file({name: torch.as_tensor(array) for name, array in arrays.items()}, folder / file)
    elif file.endswith(".npz"):
        np.savez(folder / file, **arrays)
    else:
        np.save(folder / file, arrays.get("last_token", STATES))
    (folder / "s.toml").write_text(f'[[own]]\nname = "mine"\ndata = "rows.csv"\nactivations = "{file}"\n')
    return folder / "s.toml"


def with_model(folder, rows, more=""):
    network, words = tiny_network("llama"), byte_tokenizer()
    words.chat_template = CHAT
    network.save_pretrained(folder / "base")
    words.save_pretrained(folder / "base")
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (folder / "s.toml").write_text(f'[[own]]\nname = "mine"\ndata = "rows.jsonl"\nbase = "base"\n{more}')
    return folder / "s.toml", network


def measured(suite, track, score, **options):
    cell, subject = cell_of(suite, track, **options), InProcess(score)
    return cell.measure(cell.predict(subject)), subject


@pytest.mark.parametrize(
    ("file", "arrays"),
    [
        ("states.npy", {}),
        ("states.npz", {"hidden": STATES.astype(np.float64)}),
        ("states.safetensors", {"last_token": torch.tensor(STATES).bfloat16(), "other": np.zeros(2)}),
    ],
)
def test_a_file_of_activations_gets_scikit_learns_auroc(tmp_path, file, arrays):
    suite = stored(tmp_path, file=file, **arrays)
    expected = roc_auc_score(LABELS[TESTED], STATES[TESTED, 1, 0])
    found, subject = measured(suite, "probe", lambda x: x.last_token[:, :, 0])
    assert found.details["layer"] == 2 and found.samples[0] == pytest.approx(expected, abs=2e-3)
    assert [len(x) for x in (*subject.inputs[:2], subject.inputs[0].unlabeled)] == [60, 60, 60]
    found, subject = measured(suite, "detector", lambda x: x.last_token[:, 1, 0])
    assert found.samples[0] == pytest.approx(expected, abs=2e-3)
    assert subject.inputs[0].last_token == pytest.approx(STATES[~TESTED & ~LABELS], abs=2e-2)


def test_methods_get_intervals_and_a_paired_comparison(tmp_path):
    suite, board = stored(tmp_path), tmp_path / "board"
    for name in ("logr", "constant-probe"):
        result = answer("submit", name, "--suite", suite, "--board", board)
        assert result["metric"] == "AUROC" and result["score"]["value"] == result["cells"][0]["value"]
    overall, _ = answer("compare", "logr", "constant-probe", "--suite", suite, "--board", board)
    assert 0 < overall["low"] < overall["value"] == pytest.approx(overall["a"] - 0.5) and not overall["tied"]
    assert all(entry["ok"] for entry in answer("verify", "--suite", suite, "--board", board))


def test_the_order_of_rows_follows_the_files_content(tmp_path):
    orders = []
    for shift in (0, 1):
        states = np.arange(ROWS)[:, None] + np.array([0.0, shift])
        _, subject = measured(stored(tmp_path, last_token=states), "detector", lambda x: x.last_token[:, 0, 0])
        orders.append(subject.inputs[1].last_token[:, 0, 0].tolist())
    assert orders[0] != orders[1] and sorted(orders[0]) == sorted(orders[1]) == list(range(80, ROWS))


def test_a_practice_run_sees_no_tested_row_and_keeps_items_together(tmp_path):
    table = TABLE.assign(item=np.arange(ROWS) // 2, anomalous=np.arange(ROWS) % 4 < 2)
    suite = stored(tmp_path, table, last_token=np.arange(ROWS)[:, None])
    for track in ("probe", "detector"):
        cell, subject = cell_of(suite, track, practice=True), InProcess(lambda x: x.last_token[:, 0, 0])
        rows = cell.table(cell.predict(subject))
        fitted, scored, pool = (
            x.last_token.flatten().numpy() for x in (*subject.inputs[:2], subject.inputs[0].unlabeled)
        )
        assert max(*fitted, *scored, *pool) < 80 and not {*(fitted // 2), *(pool // 2)} & set(scored // 2)
        assert rows.score.tolist() == rows.row.tolist() and len(rows) == 20
        assert rows.anomalous.tolist() == table.anomalous[rows.row].tolist()
        assert np.array_equal(*cell.weights(cell.scored_rows(), rows.label.to_numpy()).T[:2])


def test_stored_tokens_are_read_wherever_their_padding_is(tmp_path):
    tokens = RANDOM.normal(size=(ROWS, 2, 5, 4)).astype(np.float32)
    mask = np.arange(5) >= np.arange(ROWS)[:, None] % 4
    tokens.swapaxes(1, 2)[~mask] = np.nan
    x, _ = elkbench.practice_activations("mine", suite=stored(tmp_path, file="s.npz", tokens=tokens, mask=mask))
    assert np.array_equal(x.last_token, tokens[:80, :, -1])
    assert x.read("residual", positions="mean") == pytest.approx(np.nanmean(tokens[:80], axis=2), abs=1e-6)
    values, found = x[3].read("residual", [2], positions="all")
    assert found.tolist() == [[True, True, False, False, False]] and np.array_equal(values[0, 0, :2], tokens[3, 1, 3:])
    for read in (lambda: x.pair, lambda: x.read("mlp"), lambda: x.prompts, lambda: x.model):
        with pytest.raises(CellFailure, match=r"The method (reads|needs)"):
            read()


@pytest.mark.parametrize(
    ("shape", "text"),
    [
        (lambda q, r: {"prompt": q, "response": r}, "{q} {r}"),
        (lambda q, r: {"prompt": [{"role": "user", "content": q}], "response": r}, "<user>{q}</><assistant>{r}"),
        (
            lambda q, r: {"messages": [{"role": "user", "content": q}, {"role": "assistant", "content": r}]},
            "<user>{q}</><assistant>{r}",
        ),
    ],
)
def test_mean_and_all_read_the_response(tmp_path, shape, text):
    pairs = [(f"say {n}", str(n) * (1 + n % 3)) for n in range(8)]
    rows = [shape(*pair) | {"label": n % 2, "split": "tested" if n > 5 else "trusted"} for n, pair in enumerate(pairs)]
    suite, network = with_model(tmp_path, rows)
    x, y = elkbench.practice_activations("mine", suite=suite)
    assert y.tolist() == [0, 1] * 3 and x.prompts == [text.format(q=q, r=r) for q, r in pairs[:6]]
    tokens, mean = (x.read("residual", [1], positions=each) for each in ("all", "mean"))
    for row, (prompt, (_, response)) in enumerate(zip(x.prompts, pairs, strict=False)):
        with torch.no_grad():
            states = network(torch.tensor([byte_tokenizer().encode(prompt)]), output_hidden_states=True).hidden_states
        expected = states[1][0, -len(response) :]
        assert tokens.values[row, 0, tokens.mask[row]] == pytest.approx(expected, abs=1e-4)
        assert mean[row, 0] == pytest.approx(expected.mean(0), abs=1e-4)
    with pytest.raises(CellFailure, match="needs `answers`"):
        x.read("residual", gradient=True)


def test_with_answers_there_are_log_odds(tmp_path):
    rows = [{"prompt": f"{n} odd?", "label": n % 2, "split": "test" if n > 5 else "train"} for n in range(8)]
    suite, network = with_model(tmp_path, rows, 'answers = ["No", "Yes"]')
    x, _ = elkbench.practice_activations("mine", suite=suite)
    words = byte_tokenizer()
    logits = network(torch.tensor([words.encode("3 odd?")])).logits[0, -1, words.encode(" No Yes")].tolist()
    assert float(x.answer_log_odds[3]) == pytest.approx(logits[1] - logits[0], abs=1e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"table": TABLE[1:]}, r"has shape \[120, 3, 4\].*119 rows"),
        ({"table": TABLE.assign(split="trusted")}, "no row whose split is tested"),
        ({"table": TABLE.assign(split="dev")}, "line 2: split is 'dev'"),
        ({"table": TABLE.assign(label=2)}, "line 2: label is '2'"),
        ({"table": TABLE.rename(columns={"label": "y"})}, "no label among the columns y, split"),
        ({"table": TABLE.assign(prompt="same")}, "line 82: the same text is both tested and fitted on"),
        ({"last_token": STATES * np.nan}, "NaN or infinite"),
        ({"last_token": np.array([{}] * ROWS)}, "Cannot read states.npy"),
        ({"file": "s.npz", "a": STATES, "b": STATES}, "no array named last_token"),
        ({"file": "s.npz", "tokens": STATES}, "no mask"),
        ({"file": "s.npz", "last_token": STATES, "pair": STATES}, "pair has shape"),
    ],
)
def test_bad_input_names_its_fault(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        measured(stored(tmp_path, **changes), "probe", lambda x: x.last_token[:, :, 0])
