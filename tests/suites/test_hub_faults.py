"""What the Hub and the way to it can do wrong, on the stand-in."""

import time

import pytest
from huggingface_hub import constants, hf_hub_download

from elkbench.errors import InputError
from elkbench.suites.assets import Asset
from support.hub import Repository, stand_in_hub

FILES = {"config.json": b'{"a": 1}', "model.safetensors": bytes(range(256)) * 40, "own.py": b"print()"}
WANTED = {name: FILES[name] for name in ("config.json", "model.safetensors")}
ASSET = Asset(hub="me/model")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with stand_in_hub(tmp_path / "hf") as hub:
        for name, value in (hub.environment | {"ELKBENCH_CACHE": str(tmp_path / "cache")}).items():
            monkeypatch.setenv(name, value)
        # The library read its settings when it was imported.
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", hub.address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", hub.environment["HF_HUB_CACHE"])
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(time, "sleep", lambda _: None)  # between its retries
        hub.repository = hub.repositories["me/model"] = Repository(dict(FILES))
        yield hub


def contents(asset=ASSET):
    return {file.name: file.read_bytes() for file in asset.resolve().iterdir()}


@pytest.mark.parametrize("field", ["status", "file_status"])
@pytest.mark.parametrize(
    ("status", "message"),
    [
        (401, "log in with"),
        (403, "refused me/model with status 403"),
        (404, "refused me/model with status 404"),
        (429, "answered 429 for me/model. Try again later"),
        (500, "answered 500"),
        (503, "answered 503"),
    ],
)
def test_a_status_is_named_and_the_next_try_succeeds(hub, field, status, message):
    setattr(hub.repository, field, status)
    with pytest.raises(InputError, match=message):
        contents()
    setattr(hub.repository, field, None)
    assert contents() == WANTED  # and no code was fetched


def test_a_wrong_name_revision_or_token_is_named(hub):
    with pytest.raises(InputError, match="no repository me/other"):
        contents(Asset(hub="me/other"))
    with pytest.raises(InputError, match="no such revision"):
        contents(Asset(hub="me/model", revision="b" * 40))
    hub.repository.status, hub.repository.message = 401, "Invalid credentials in Authorization header"
    with pytest.raises(InputError, match="Your token is not valid"):
        contents()


@pytest.mark.parametrize("name", WANTED)
@pytest.mark.parametrize(("fault", "message"), [("cut", "Cannot transfer"), ("garbled", "wrong checksum")])
def test_a_bad_download_is_never_used_and_the_next_try_succeeds(hub, name, fault, message):
    hub.repository.faults[name] = [fault] * 50
    with pytest.raises(InputError, match=message):
        contents()
    hub.repository.faults.clear()
    assert contents() == WANTED


def test_one_garbled_download_is_made_good_at_once(hub):
    hub.repository.faults = {name: ["garbled"] for name in WANTED}
    assert contents() == WANTED and not any(hub.repository.faults.values())


def test_damaged_files_and_listings_are_fetched_again(hub, tmp_path):
    (ASSET.resolve() / "model.safetensors").write_bytes(FILES["model.safetensors"][::-1])
    assert contents() == WANTED
    (listing,) = (tmp_path / "hf").rglob("trees/*.json")
    listing.write_bytes(listing.read_bytes()[:20])
    assert contents() == WANTED


def test_a_wrong_checksum_in_the_suite_is_named(hub):
    with pytest.raises(InputError, match="the suite expects 000"):
        contents(Asset(hub="me/model", sha256="0" * 64))


def test_a_new_commit_is_a_new_identity(hub):
    before = ASSET.pinned().identity
    hub.repository.commit = "b" * 40
    assert ASSET.pinned().identity != before


@pytest.mark.parametrize("outage", ["offline", 429, 503])
def test_a_warm_cache_outlasts_an_outage(hub, monkeypatch, outage):
    contents()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", outage == "offline")
    hub.repository.status = 500 if outage == "offline" else outage
    assert contents() == WANTED


def test_offline_uses_what_other_programs_downloaded_and_else_says_so(hub, monkeypatch):
    with monkeypatch.context() as offline:
        offline.setattr(constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(InputError, match="HF_HUB_OFFLINE"):
            contents()
    assert not hub.requests
    for name in WANTED:
        hf_hub_download("me/model", name)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert contents() == contents(Asset(hub="me/model", revision="a" * 40)) == WANTED


def test_chat_templates_are_fetched_and_second_copies_of_the_weights_are_not(hub):
    hub.repository.files |= {"chat_template.jinja": b"{{ messages }}", "consolidated.safetensors": b"again"}
    assert contents() == WANTED | {"chat_template.jinja": b"{{ messages }}"}
