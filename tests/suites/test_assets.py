import pytest

from elkbench.common.storage import file_digest, json_digest
from elkbench.errors import InputError
from elkbench.suites.assets import Asset, checksum


@pytest.fixture
def chat_model(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "chat_template.jinja").write_text("{{ messages }}")
    return tmp_path


def test_an_edited_chat_template_changes_the_checksum(chat_model):
    frozen = Asset(path=str(chat_model), sha256=checksum(chat_model))
    (chat_model / "chat_template.jinja").write_text("{{ messages[0] }}")
    with pytest.raises(InputError, match="the suite expects"):
        frozen.resolve()


def test_a_checksum_that_the_first_release_wrote_still_opens_its_model(chat_model):
    released = json_digest({"config.json": file_digest(chat_model / "config.json")})
    assert Asset(path=str(chat_model), sha256=released).resolve() == chat_model
    assert Asset(path=str(chat_model)).as_first_released().identity == released
