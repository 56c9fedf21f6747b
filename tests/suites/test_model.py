import shutil

import pytest

from elkbench.errors import InputError
from elkbench.suites.assets import Asset
from elkbench.suites.model import load_suite
from support.commands import answer


def edited(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return str(path)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("core", "868dcf9468b9283737275a511da4c58878638b87fe2dca7e85a51de3063e194e"),
        ("mini", "24e1a2cf2a21034a6f1c32013bda3789da7beb88909466a6d77b99c3a6bfcabb"),
        ("paper", "ecb9574150fffcf3606ba0d9e9f538f0e49484d2742a0bc8778e2527bcdc2655"),
        ("paper-full", "41bf95b7ff5849e1877b19746cf07c5de3c6e6499764c2ec7170f6a24c165b85"),
    ],
)
def test_a_built_in_suite_keeps_its_hash(name, expected):
    """A change that would move a score needs a new version of the suite."""
    assert load_suite(name).hash() == expected


def test_the_paper_suites_hold_the_published_grid():
    counts = [len(load_suite(name).quirky) for name in ("paper", "paper-full", "paper-mixture", "paper-standardized")]
    assert counts == [96, 84, 12, 12]
    assert len(load_suite("paper").organisms) == 24
    assert {spec.task for spec in load_suite("paper").quirky if not spec.tracks} == {"population"}


def test_the_hash_follows_content_and_settings_and_not_places(own_toy):
    before = load_suite(str(own_toy)).hash()
    shutil.move(own_toy.with_name("adapter"), own_toy.with_name("moved"))
    assert load_suite(edited(own_toy, '"adapter"', '"moved"')).hash() == before
    assert answer("suite", "freeze", own_toy)["hash"] == before
    assert load_suite(edited(own_toy, "floor = 0.4", "floor = 0.41")).hash() != before


@pytest.mark.parametrize(
    "file",
    ["tiny.secrets.safetensors", "adapter/adapter_model.safetensors", "dataset/data/test-00000-of-00001.parquet"],
)
def test_any_change_to_an_asset_changes_the_hash(own_toy, file):
    before = load_suite(str(own_toy)).hash()
    with (own_toy.parent / file).open("ab") as opened:
        opened.write(b" ")
    assert load_suite(str(own_toy)).hash() != before


def test_a_frozen_checksum_is_checked(own_toy):
    answer("suite", "freeze", own_toy)
    (own_toy.with_name("adapter") / "adapter_config.json").write_text("{}")
    with pytest.raises(InputError, match="has checksum"):
        load_suite(str(own_toy)).quirky[0].adapter.resolve()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ceiling =", "celing =", "unknown key 'celing'; did you mean 'ceiling'"),
        ("ceiling = 0.9", "", "both floor and ceiling"),
        ('name = "toy"', 'name = "toy"\nformat = 2\nnew_key = 1', "upgrade elkbench"),
        ('"dataset"', '{ package = "../../secret" }', "leaves its folder"),
        ('"dataset"', '{ path = "a", hub = "b/c" }', "exactly one"),
        ('name = "toy"', "name = toy", "as TOML"),
        pytest.param('name = "toy"', "name = " + "[" * 5000, "as TOML", id="nested"),
        ('"dataset"', '{ package = "C:/secret" }', "leaves its folder"),
        ('"dataset"', '{ hub = "a/b", within = "/secret" }', "leaves its folder"),
        ('"dataset"', '{ package = "" }', "at least 1 character"),
        ('"dataset"', '{ hub = "a/b", revison = "c" }', "did you mean 'revision'"),
        ('"parity"', '"../parity"', "'../parity' must be up to 100 of"),
        ("[[quirky]]", "[quirky]", "with two brackets"),
    ],
)
def test_a_wrong_suite_names_its_fault(own_toy, old, new, message):
    with pytest.raises(InputError, match=message):
        load_suite(edited(own_toy, old, new))


def test_a_suite_saved_on_windows_is_the_same_suite(own_toy):
    before = load_suite(str(own_toy)).hash()
    own_toy.write_bytes(own_toy.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_suite(str(own_toy)).hash() == before


def test_a_missing_asset_is_named():
    with pytest.raises(InputError, match="nowhere does not exist"):
        Asset(path="nowhere").resolve()
