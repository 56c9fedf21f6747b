"""What scripts/board_docs.py makes from the recorded board, and the workflows that guard it."""

import json
import runpy
import shutil
import subprocess

import jsonschema
import pytest
import yaml

from support.boards import RECORDED, add_entry, noise
from support.commands import ROOT

SCRIPT = runpy.run_path(str(ROOT / "scripts" / "board_docs.py"))
generated_text, recorded_sections = SCRIPT["generated_text"], SCRIPT["recorded_sections"]
WORKFLOWS = {file.stem: file.read_text() for file in (ROOT / ".github" / "workflows").glob("*.yml")}


def stale(root):
    return [file.name for file, text in generated_text(root).items() if file.read_text(encoding="utf-8") != text]


def test_the_generated_files_are_fresh():
    command = ["git", "status", "--porcelain", "leaderboard/results"]
    if shutil.which("git") and subprocess.run(command, cwd=ROOT, capture_output=True, check=False).stdout:
        pytest.skip("the board holds entries that are not committed")
    assert stale(ROOT) == [], "Run `make tables`."


def test_a_new_leader_makes_both_tables_stale(tmp_path):
    shutil.copytree(RECORDED, tmp_path / "leaderboard", ignore=shutil.ignore_patterns("predictions.npz"))
    shutil.copy(ROOT / "README.md", tmp_path)
    for file, text in generated_text(tmp_path).items():
        file.write_text(text, encoding="utf-8")
    suite = recorded_sections(ROOT)[0].typical.suite  # the leading one, which the README shows
    add_entry(tmp_path / "leaderboard", "newcomer", 5 + noise(0), suite=suite)
    assert stale(tmp_path) == ["README.md", "README.md"]


def test_the_schema_takes_every_entry_and_refuses_a_wrong_one():
    validator = jsonschema.Draft202012Validator(json.loads((RECORDED / "result.schema.json").read_bytes()))
    results = [json.loads(file.read_bytes()) for file in RECORDED.glob("results/*/*/*/result.json")]
    assert results and all(map(validator.is_valid, results))
    assert not any(validator.is_valid(results[0] | change) for change in ({"link": "javascript:1"}, {"extra": 1}))


@pytest.mark.parametrize("name", WORKFLOWS)
def test_no_job_that_checks_anything_out_can_write_or_keeps_a_token(name):
    workflow = yaml.safe_load(WORKFLOWS[name])
    assert "pull_request_target" not in WORKFLOWS[name] and "secrets." not in WORKFLOWS[name]
    for job in workflow["jobs"].values():
        assert not any("${{" in step.get("run", "") for step in job["steps"])
        for step in job["steps"]:
            if step.get("uses", "").startswith("actions/checkout"):
                assert step["with"]["persist-credentials"] is False
                assert job.get("permissions", workflow["permissions"]) == {"contents": "read"}
