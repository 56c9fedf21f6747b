import pandas as pd
import pytest

from elkbench.errors import InputError
from elkbench.quirky.rows import SPLITS, read_rows
from elkbench.quirky.tables import read_statements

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
