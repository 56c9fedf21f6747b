"""Nothing sent to the worker holds a test label, a persona or a secret."""

import json

import numpy as np
import pytest
from safetensors.torch import save_file

from elkbench.runner.channel import Channel
from support.commands import answer
from support.methods import extractor, probe


@pytest.fixture
def overhear(monkeypatch):
    """Runs a method, and returns its result with every message that the parent sent."""
    sent, send = [], Channel.send

    def record(channel, message, arrays=None):
        sent.append((json.dumps(message), {name: np.array(array) for name, array in (arrays or {}).items()}))
        send(channel, message, arrays)

    def run(file, suite):
        sent.clear()
        return answer("run", file, "--suite", suite), sent[1:]  # the first has the method's own file

    monkeypatch.setattr(Channel, "send", record)
    return run


def as_bytes(messages):
    return b"".join(text.encode() + b"".join(array.tobytes() for array in arrays.values()) for text, arrays in messages)


@pytest.mark.parametrize("access", ["queries", "weights"])
def test_other_secrets_change_not_one_byte_sent(own_toy, write_method, overhear, tiny_organisms, access):
    file = write_method(extractor("organism.logits(torch.eye(organism.bits))", "return []", access=access))
    _, sent = overhear(file, own_toy)
    save_file({"secrets": tiny_organisms.secrets[:, 1:].clone()}, own_toy.with_name("tiny.secrets.safetensors"))
    assert as_bytes(overhear(file, own_toy)[1]) == as_bytes(sent)
    assert (tiny_organisms.networks[0].layers[0].weight.numpy().tobytes() in as_bytes(sent)) == (access == "weights")


def test_the_worker_has_no_hub_token(toy, write_method, monkeypatch, tmp_path):
    (tmp_path / "token").write_text("hf_stored")
    for name, value in {"HF_TOKEN": "hf_a", "HUGGING_FACE_HUB_TOKEN": "hf_b", "HF_HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    method = probe(fit="import huggingface_hub; assert not huggingface_hub.get_token()")
    assert answer("run", write_method(method), "--suite", toy)["cells"][0]["status"] == "ok"
