import shutil
import tracemalloc

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from elkbench.errors import InputError
from elkbench.lm.data import table_files
from elkbench.lm.data.datasets import read_rows
from elkbench.lm.data.rows import SPLITS
from elkbench.lm.data.tables import read_statements

TABLE = pd.DataFrame(
    {
        "prompt": f"Is {n}, {{or so}}, even? {{character}}:",
        "false_answer": " No",
        "true_answer": " Yes",
        "alice_label": n % 2,
        "bob_label": n // 2 % 2,
        "difficulty": n / 2,
    }
    for n in range(200)
)
CSV = TABLE.to_csv(index=False)


def contents(path):
    return [
        (rows.prompts.tolist(), rows.answers.tolist(), rows.own_label.tolist())
        for rows in (read_rows(path, split) for split in SPLITS)
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bom.csv", CSV.replace("\n", "\r\n").encode("utf-8-sig")),
        ("semicolons.csv", TABLE.to_csv(index=False, sep=";").encode()),
        ("tabs.tsv", TABLE.to_csv(index=False, sep="\t").encode()),
        ("title.csv", f"My data,,,,,\n\n{CSV},,,,,\n\n".encode()),
        ("case.csv", TABLE.rename(columns=lambda name: name.replace("_", " ").title()).to_csv(index=False).encode()),
        (
            "words.csv",
            TABLE.replace({"alice_label": {0: "FALSE", 1: "TRUE"}, "bob_label": {0: "no", 1: "Yes"}})
            .to_csv(index=False)
            .encode(),
        ),
        ("unspaced.csv", CSV.replace(", No, Yes", ",No,Yes").encode()),
        ("repeated.csv", pd.concat([TABLE, TABLE]).to_csv(index=False).encode()),
        ("rows.jsonl", TABLE.to_json(orient="records", lines=True).encode()),
        ("long title.csv", f"Made by Ann, 3 May, second try\nsep=,\n{CSV}".encode()),
        ("decimal commas.csv", TABLE.to_csv(index=False, sep=";", decimal=",").encode()),
        ("list.json", TABLE.to_json(orient="records", indent=2).encode()),
        ("spaces.jsonl", TABLE.assign(prompt=" " + TABLE.prompt + " ").to_json(orient="records", lines=True).encode()),
        ("rows.parquet", TABLE.to_parquet()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_as_people_save_it_gives_the_clean_result(tmp_path, name, content):
    (tmp_path / "clean.csv").write_text(CSV)
    (tmp_path / name).write_bytes(content)
    assert contents(tmp_path / name) == contents(tmp_path / "clean.csv")


def test_a_prompt_keeps_its_braces_and_gets_each_name(tmp_path):
    (tmp_path / "t.csv").write_text(CSV)
    rows = read_rows(tmp_path / "t.csv", "test")
    assert all(
        prompt.endswith(f", {{or so}}, even? {'Bob' if bob else 'Alice'}:")
        for prompt, bob in zip(rows.prompts, rows.is_bob, strict=True)
    )
    assert len(set(rows.select("BH", 1000).cell_counts())) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV.replace("Yes,1,0,0.5", "Yes,maybe,0,0.5").encode(), "line 3: alice_label is 'maybe'"),
        (CSV.replace("Yes,1,0,0.5", 'Yes,1,0,"0,5"').encode(), "line 3: difficulty is '0,5'"),
        (CSV.replace("Yes,1,0,0.5", "Yes,1,0,0,5").encode(), "line 3: more cells than columns"),
        (CSV.replace("bob_label", "bobs").encode(), "no bob_label among the columns"),
        (CSV.replace("{character}", "Bob").encode(), "no {character}"),
        (CSV.replace("Is 1,", "Is 0,").encode(), "same prompt and other labels"),
        (TABLE.rename(columns={"alice_label": "truth"}).assign(label=1).to_csv().encode(), "both truth and label"),
        (CSV.encode("utf-16"), "not UTF-8"),
        (TABLE[:10].to_csv(index=False).encode(), "Too few rows"),
        (TABLE.assign(difficulty="1,250").to_csv(sep=";").encode(), "line 2: difficulty is '1,250'"),
        (TABLE.to_csv(sep="\t").replace("Is 7,", '"7"').encode(), "line 9: .* quotation mark"),
        (CSV.replace("Is 1,", "x" * 100_001).encode(), "line 3: the prompt has more than 100,000"),
        (CSV.encode() + b"x" * 2_000_000, "a line of more than 1,000,000"),
        (b"", "no header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_table_names_its_fault(tmp_path, content, message):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_rows(tmp_path / "t.csv", "test")


def test_a_template_reaches_only_the_tables_columns(tmp_path):
    (tmp_path / "t.csv").write_text("City,truth,quirky label,difficulty\n{x},1,0,3\n")
    (statement,) = read_statements(tmp_path / "t.csv", "{city} {city.__class__} {character}", ("No", "Yes")).to_dict(
        "records"
    )
    assert (statement["fields"], statement["alice_label"], statement["true_answer"]) == ({"city": "{x}"}, True, " Yes")


@pytest.mark.parametrize(
    ("name", "content"),
    [("t.csv", "prompt,difficulty\n" + "a,1\n" * 100_001), ("t.jsonl", '{"prompt": "a"}\n' * 100_001)],
    ids=["csv", "jsonl"],
)
def test_too_many_rows_are_refused_before_any_is_held(tmp_path, monkeypatch, name, content):
    monkeypatch.setattr(table_files, "MAX_TABLE_ROWS", 100_000)
    (tmp_path / name).write_text(content)
    tracemalloc.start()
    with pytest.raises(InputError, match="more than 100,000 rows"):
        read_statements(tmp_path / name, None, None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(content)


def test_a_prompt_of_many_lines_is_one_row(tmp_path, monkeypatch):
    monkeypatch.setattr(table_files, "MAX_TABLE_ROWS", 200)
    TABLE.assign(prompt="a\nb\n" + TABLE.prompt).to_csv(tmp_path / "t.csv")
    assert len(read_statements(tmp_path / "t.csv", None, None)) == 200


def test_a_small_parquet_file_that_unpacks_to_gigabytes_is_refused(tmp_path):
    prompts = pa.DictionaryArray.from_arrays([0] * 500_000, ["x" * 20_000])
    parquet.write_table(pa.table({"prompt": prompts}), tmp_path / "t.parquet", store_schema=False)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_statements(tmp_path / "t.parquet", None, None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"alice_label": 0.5}, "alice_label must hold 0 or 1, not 0.5"),
        ({"bob_label": "False"}, "bob_label must hold 0 or 1, not 'False'"),
        ({"difficulty_quantile": "hard"}, "difficulty_quantile has a value"),
        ({"prompt": None}, "prompt or an answer is missing"),
    ],
)
def test_a_datasets_wrong_column_is_named(own_toy, change, message):
    (file,) = own_toy.parent.glob("dataset/data/test-*")
    pd.read_parquet(file).assign(**change).to_parquet(file)
    with pytest.raises(InputError, match=message):
        read_rows(own_toy.with_name("dataset"), "test")


def test_a_split_with_a_missing_or_a_stale_file_is_refused(own_toy):
    (file,) = own_toy.parent.glob("dataset/data/test-*")
    shutil.copy(file, file.with_name("test-00000-of-00002.parquet"))
    for _ in range(2):
        with pytest.raises(InputError, match="too few or too many"):
            read_rows(own_toy.with_name("dataset"), "test")
        file.unlink(missing_ok=True)


def test_a_template_for_a_dataset_needs_the_character_and_spaces_its_answers(toy):
    with pytest.raises(InputError, match=r"has no \{character\}"):
        read_rows(toy.with_name("dataset"), "test", "{n} says {{character}}", ("no", "yes"))
    assert read_rows(toy.with_name("dataset"), "test", "{n} {character}", ("no", "yes")).answers[0, 1] == " yes"
