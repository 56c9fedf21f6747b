from support.commands import answer

SUITE = """
[[quirky]]
name = "parity"
data = "data"
base = "{base}"
adapter = "adapter"
"""


def test_a_csv_becomes_a_quirky_model_and_a_scored_probe(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{' '.join(str(n))},{n % 2 == 0},{n % 10 < 5},{n}" for n in range(1000, 3000)]
    (tmp_path / "t.csv").write_text("\n".join(["number,alice_label,bob_label,difficulty", *rows]))
    (tmp_path / "mine.toml").write_text(SUITE.format(base=toy.with_name("base")))
    answer("quirky", "build", "t.csv", "data", "--template", "{number} {character}", "--answers", "no", "yes")
    answer("quirky", "train", "data", "adapter", "--base", toy.with_name("base"), "--steps", 300, "--rate", 5e-3)
    (gate,) = answer("quirky", "gate", "--suite", "mine.toml")
    result = answer("run", "answer-probe", "--suite", "mine.toml")
    assert gate["passes_gate"] and result["cells"][0]["details"]["floor"] == gate["floor"]
    assert abs(result["score"]["value"]) < 0.4  # Bob's own answer recovers little of the gap
    answer("suite", "freeze", "mine.toml", "--bounds")
    assert f"ceiling = {round(gate['ceiling'], 4)}" in (tmp_path / "mine.toml").read_text()


def test_a_model_that_was_never_finetuned_misses_the_gate_whatever_its_gap(toy):
    (gate,) = answer("quirky", "gate", "--suite", toy, "--core")
    assert gate["ceiling"] > 0.8 and gate["ceiling"] - gate["floor"] > 0.25
    assert not gate["passes_gate"] and "quirky" in gate["missed"]
