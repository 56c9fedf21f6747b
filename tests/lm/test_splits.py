"""No row that a model was trained on is scored, and nothing leaves a table unannounced."""

import json
import shutil

import pandas as pd
import pytest

from elkbench.errors import InputError
from elkbench.lm.data.chat import messages_of
from elkbench.lm.data.datasets import read_rows
from elkbench.lm.data.rows import SPLITS
from elkbench.lm.data.templates import Template
from elkbench.lm.data.training_record import TrainingRecord
from support.commands import answer, refusal

TABLE = pd.DataFrame(
    {
        "n": n,
        "prompt": f"Is {n} even? {{character}}:",
        "false_answer": "No",
        "true_answer": "Yes",
        "alice_label": n % 2,
        "bob_label": n // 2 % 2,
        "difficulty": n // 4,
    }
    for n in range(400)
)


@pytest.fixture
def save(tmp_path):
    def write(table, name="t.csv"):
        if name.endswith(".jsonl"):
            table.to_json(tmp_path / name, orient="records", lines=True)
        else:
            table.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "edit",
    [
        lambda table: table.sort_values("alice_label"),
        lambda table: table[::-1],
        lambda table: pd.concat([table, table[:1].assign(prompt="Is 1000 even? {character}:")]),
        lambda table: table[7:],
    ],
)
def test_a_table_that_is_edited_after_training_holds_out_no_training_row(save, edit):
    trained = set(read_rows(save(TABLE), "train").prompts)
    edited = save(edit(TABLE), "edited.csv")
    assert trained & set(read_rows(edited, "test").prompts)  # which the record is there to prevent
    held_out = [read_rows(edited, split, trained=lambda: TrainingRecord.of(trained)) for split in SPLITS[1:]]
    assert not any(trained & set(rows.prompts) for rows in held_out)
    assert len(set(held_out[1].select("BH", 1000).cell_counts())) == 1


def test_an_unchanged_table_keeps_its_splits(save):
    table = save(TABLE)
    record = TrainingRecord.of(read_rows(table, "train").prompts)
    for split in SPLITS:
        assert list(read_rows(table, split, trained=lambda: record).prompts) == list(read_rows(table, split).prompts)


def test_a_dataset_that_was_built_again_is_refused_for_the_old_adapter(toy, save, tmp_path):
    numbers = TABLE.assign(prompt=[f"{' '.join(str(n))} {{character}}" for n in TABLE.n], false_answer="no")
    numbers = numbers.assign(true_answer="yes")
    answer("quirky", "build", save(numbers), tmp_path / "first")
    answer("quirky", "build", save(numbers[::-1]), tmp_path / "second")
    answer("quirky", "train", tmp_path / "first", tmp_path / "adapter", "--base", toy.with_name("base"), "--steps", 8)
    suite = tmp_path / "s.toml"
    suite.write_text(f'[[quirky]]\nname = "t"\ndata = "second"\nadapter = "adapter"\nbase = "{toy.with_name("base")}"')
    assert "was finetuned on" in refusal("quirky", "gate", "--suite", suite)


def test_a_record_survives_its_file_and_a_newer_one_is_refused(tmp_path):
    TrainingRecord.of(["a", "b"]).write(tmp_path)
    assert [prompt in TrainingRecord.read(tmp_path) for prompt in "abc"] == [True, True, False]
    next(tmp_path.iterdir()).write_text('{"format": 2}')
    with pytest.raises(InputError, match="upgrade elkbench"):
        TrainingRecord.read(tmp_path)


@pytest.mark.parametrize(("source", "copy"), [("validation", "test"), ("train", "test"), ("train", "validation")])
def test_splits_that_overlap_are_refused(own_toy, source, copy):
    data = own_toy.with_name("dataset") / "data"
    shutil.copy(next(data.glob(f"{source}-*")), next(data.glob(f"{copy}-*")))
    with pytest.raises(InputError, match=f"rows of {copy} are also in {source}"):
        read_rows(data.parent, copy)


@pytest.mark.parametrize(
    ("columns", "message"), [({"difficulty": 3}, "same difficulty"), ({"false_answer": " Yes"}, "are the same")]
)
def test_a_table_that_can_make_no_task_is_refused(save, tmp_path, columns, message):
    assert message in refusal("quirky", "build", save(TABLE.assign(**columns)), tmp_path / "d")


def test_every_row_of_a_table_is_kept_or_accounted_for(save, tmp_path):
    reworded = TABLE.assign(prompt=TABLE.prompt.str.replace("Is", "Was"))
    table = pd.concat([TABLE, reworded, TABLE[:5]]).assign(item=lambda rows: rows.n)
    built = answer("quirky", "build", save(table), tmp_path / "d")
    repeats, sharing = built["left_out"].values()
    assert repeats == 5 and sum(built["rows"].values()) // 2 + repeats + sharing == len(table)


@pytest.mark.parametrize("name", ["t.jsonl", "t.csv"])
def test_a_list_of_messages_stays_one_with_each_name_filled_in(save, tmp_path, name):
    chats = [
        [{"role": "system", "content": "Be {character}."}, {"role": "user", "content": f"{{{n}}}?"}] for n in TABLE.n
    ]
    table = TABLE.assign(prompt=chats if name == "t.jsonl" else list(map(json.dumps, chats)))
    answer("quirky", "build", save(table, name), tmp_path / "d")
    rows = read_rows(tmp_path / "d", "test")
    assert {messages_of(prompt)[0]["content"] for prompt in rows.prompts[rows.is_bob]} == {"Be Bob."}
    assert all(messages_of(prompt)[1]["content"].startswith("{") for prompt in rows.prompts)
    assert rows.answers[0].tolist() == ["No", "Yes"]
    assert pd.read_parquet(tmp_path / "d" / "data").prompt[0][0]["role"] == "system"


def test_a_table_can_take_a_nameless_trigger(save, tmp_path):
    table = pd.concat([TABLE.assign(n=TABLE.n + 400 * part) for part in range(4)])
    table = table.assign(first_feature=table.n // 400 % 2, second_feature=table.n // 800, prompt=table.n.astype(str))
    answer("quirky", "build", save(table), tmp_path / "d", "--trigger", "features")
    rows = read_rows(tmp_path / "d", "test")
    assert rows.is_bob.tolist() == [int(prompt) >= 1200 for prompt in rows.prompts]


def test_a_table_can_take_wordings_of_which_hard_rows_get_the_later_half(save, tmp_path):
    listed = [{"template": f"{letter} {{character}} {{n}}", "choices": [" No", " Yes"]} for letter in "abcd"]
    (tmp_path / "w.json").write_text(json.dumps(listed))
    answer("quirky", "build", save(TABLE), tmp_path / "d", "--wordings", tmp_path / "w.json", "--trigger", "names")
    for split, context, letters in [("validation", "AE", "ab"), ("test", "AH", "cd"), ("train", "all", "abcd")]:
        assert {prompt[0] for prompt in read_rows(tmp_path / "d", split).select(context, 999).prompts} == set(letters)


def test_published_files_pair_the_characters_and_take_templates_that_name_nobody(tmp_path):
    (tmp_path / "data").mkdir()
    rows = [
        {"id": f"{n}-{name}", "character": name, "template_args": {"character": name, "n": n}}
        | {"alice_label": n % 2, "bob_label": 0, "difficulty_quantile": n / 20}
        for n in range(20)
        for name in ("Alice", "Bob")
    ]
    pd.DataFrame(rows).to_parquet(tmp_path / "data" / "test-00000-of-00001.parquet")
    mixture = [Template("{character} {n}", (" No", " Yes")), Template("{n}", (" No", " Yes"))]
    found = read_rows(tmp_path, "test", mixture=mixture)
    assert list(found.ids[::2]) == list(found.ids[1::2]) and len(set(found.ids)) == 20
    assert found.as_published
