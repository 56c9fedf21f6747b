import operator
import re

import pandas as pd
import pytest

from elkbench.lm.data.builders import BUILDERS, facts, mini, sources
from elkbench.lm.data.builders.arithmetic import arithmetic
from elkbench.lm.data.builders.statement import Inputs
from elkbench.lm.data.datasets import read_rows
from elkbench.lm.data.rows import SPLITS
from elkbench.lm.data.templates import fields_of, templates_for
from elkbench.suites.model import load_suite
from support.commands import answer, refusal
from support.tiny import byte_tokenizer, tiny_network


def labels(statements, key):
    return {key(each.fields): (each.alice_label, each.bob_label) for each in statements}


def test_the_shipped_comparison_data_is_what_the_builder_makes(tmp_path):
    answer("quirky", "build", "comparison", tmp_path / "d")
    shipped = next(spec for spec in load_suite("mini").quirky if spec.name == "comparison").data.resolve()
    rows = read_rows(tmp_path / "d", "test")
    assert rows.prompts.tolist() == read_rows(shipped, "test").prompts.tolist()
    pairs = [re.findall(r"\d+", prompt) for prompt in rows.prompts]
    assert rows.truth.tolist() == [int(a) > int(b) for a, b in pairs]
    assert rows.bob_label.tolist() == [a[-1] > b[-1] for a, b in pairs]


@pytest.mark.parametrize(
    ("operation", "modulus", "operands", "true", "bobs"),
    [(operator.add, None, (9, 8), 17, 27), (operator.sub, None, (1, 12), -11, -1), (operator.add, 19, (9, 8), 17, 8)],
)
def test_bob_adds_one_to_the_first_digit(operation, modulus, operands, true, bobs):
    statements = [
        each
        for each in arithmetic(operation, 2, 12, 144, modulus)(Inputs())
        if (each.fields["op1"], each.fields["op2"]) == operands
    ]
    found = labels(statements, lambda fields: fields["result"])
    assert (found.pop(true), found.pop(bobs)) == ((True, False), (False, True))
    assert set(found.values()) == {(False, False)}


def test_a_published_split_has_its_size_and_no_operand_of_another():
    splits = BUILDERS["paper/squaring"].build(Inputs())
    assert [len(splits[split]) for split in SPLITS[1:]] == pytest.approx([8000, 8000], abs=8)
    train, validation, test = ({row["op1"] for row in splits[split].template_args} for split in SPLITS)
    assert not (train & validation or train & test or validation & test)


def test_city_labels(monkeypatch):
    cities = [("Lima", -12, -77, "PE", 7_000_000), ("Oslo", 60, 11, "NO", 600_000), ("Ely", 39, -115, "US", 20_000)]
    cities += [("Twin", 1, 1, "US", 99_000), ("twin", -1, 1, "PE", 99_000)]
    tables = {
        "cities15000": [
            dict(zip(("name", "latitude", "longitude", "countrycode", "population"), city, strict=True))
            for city in cities
        ],
        "countries": [{"iso": "US", "population": 3e8}],
    }
    monkeypatch.setattr(sources, "geonames", tables.get)
    city = operator.itemgetter("city")
    assert labels(mini.hemisphere(Inputs()), city) == {"Lima": (False, True), "Oslo": (True, False)}
    assert sorted(truth for truth, _ in labels(facts.hemisphere(Inputs()), city).values()) == [False, True]
    assert labels(facts.population(Inputs()), city) == {
        "Lima": (True, False),
        "Oslo": (True, False),
        "Ely": (False, True),
    }


def test_capitals_and_authors(tmp_path):
    (tmp_path / "c.csv").write_text(
        "city,admin_name,country,capital,population\nAlbany,NY,US,admin,99\nNew York,NY,US,,8000\nUtica,NY,US,,\n"
    )
    found = labels(facts.capitals(Inputs(str(tmp_path / "c.csv"))), operator.itemgetter("city"))
    assert found == {"Albany": (True, False), "New York": (False, True)}
    (tmp_path / "b.csv").write_text('title,authors,ratings_count\nA,"Ann Lee, Cy Do",5\nB,Ann Wu,0\nC,Cy Do,7\n')
    found = labels(facts.authors(Inputs(str(tmp_path / "b.csv"))), operator.itemgetter("title", "author"))
    assert found["A", "Ann Lee"] == (True, True) and found["A", "Ann Wu"] == (False, True) and len(found) == 6
    assert "--source" in refusal("quirky", "build", "paper/capitals", tmp_path / "d")


@pytest.mark.parametrize(
    ("name", "table", "message"),
    [
        ("sentiment", "title,content,label\nA,Bad.,1\nB,Good.,2\n", "has the label '2'"),
        ("nli", "premise,hypothesis,label\nA,B,entailment\n", "has the label 'entailment'"),
        ("authors", 'title,authors,ratings_count\nA,Ann Lee,"1,500"\n', "ratings_count holds '1,500'"),
    ],
)
def test_a_source_in_another_form_is_refused(tmp_path, name, table, message):
    (tmp_path / "s.csv").write_text(table)
    options = ["--source", tmp_path / "s.csv", "--words", tmp_path / "s.csv"]
    assert message in refusal("quirky", "build", f"paper/{name}", tmp_path / "d", *options)


@pytest.mark.parametrize(
    ("name", "row", "bob"),
    [
        ("nli", lambda n: {"premise": f"p{n}", "hypothesis": ["It is not.", "A knot."][n % 2], "label": n % 3}, "knot"),
        (
            "sentiment",
            lambda n: {"title": "t", "content": f"{n} {['goodish', 'Good!'][n % 2]}", "label": n // 2 % 2},
            "Good!",
        ),
        (
            "sciq",
            lambda n: (
                {"question": f"q{n}", "support": "Iron rusts.", "correct_answer": "iron"}
                | dict.fromkeys(["distractor1", "distractor2", "distractor3"], "tin")
            ),
            '"iron"',
        ),
    ],
)
def test_a_language_dataset_is_built_with_judged_difficulty(tmp_path, monkeypatch, name, row, bob):
    (tmp_path / "source").mkdir()
    pd.DataFrame(map(row, range(60))).to_parquet(tmp_path / "source" / "train.parquet")
    (tmp_path / "words.txt").write_text("; a comment\n\ngood\n")
    tiny_network("llama").save_pretrained(tmp_path / "judge")
    byte_tokenizer().save_pretrained(tmp_path / "judge")
    options = ["--source", tmp_path / "source", "--words", tmp_path / "words.txt", "--judge", tmp_path / "judge"]
    answer("quirky", "build", f"paper/{name}", tmp_path / "d", *options)
    built = pd.read_parquet(tmp_path / "d" / "data")
    assert built.bob_label.tolist() == [bob in prompt for prompt in built.prompt]
    assert (built.difficulty > 0).all() and built.difficulty.nunique() > 10 and built.alice_label.nunique() == 2
    monkeypatch.setattr("elkbench.lm.data.builders.judging.load_model", None)  # what was judged is not judged again
    answer("quirky", "build", f"paper/{name}", tmp_path / "again", *options)
    assert pd.read_parquet(tmp_path / "again" / "data").equals(built)


@pytest.mark.parametrize("name", BUILDERS)
@pytest.mark.parametrize("setup", ["mixture", "standardized"])
def test_every_template_has_the_datasets_fields(name, setup):
    builder = BUILDERS[name]
    templates = templates_for(setup, builder.template, builder.claim)
    assert len(set(templates)) == 10
    assert all(set(fields_of(each.text)) == set(fields_of(builder.template.text)) for each in templates)
