"""Nothing sent to the worker holds a test label, a persona or a secret."""

import json

import numpy as np
import pandas as pd
import pytest
from safetensors.torch import save_file

from elkbench import auroc
from elkbench.common.hardware import Hardware
from elkbench.lm.features.source import QuirkySource
from elkbench.runner.channel import Channel
from elkbench.suites.model import load_suite
from support.commands import answer
from support.methods import extractor, probe

GREEDY = probe("return x.last_token[:, 1, 0] + x.pair[:, 1, 0, 0]", fit="x.last_token, x.pair")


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


def test_other_test_labels_change_the_score_and_not_one_byte_sent(own_toy, write_method, overhear):
    file, data = write_method(GREEDY), own_toy.with_name("dataset") / "data" / "test-00000-of-00001.parquet"
    before, sent = overhear(file, own_toy)
    table = pd.read_parquet(data)
    table[["alice_label", "bob_label", "label"]] = ~table[["alice_label", "bob_label", "label"]]
    table.to_parquet(data)
    after, sent_again = overhear(file, own_toy)
    assert after["cells"][0]["value"] == pytest.approx(1 - before["cells"][0]["value"]) != before["cells"][0]["value"]
    assert as_bytes(sent) == as_bytes(sent_again)


def test_a_detector_gets_states_alone_in_an_order_that_hides_the_persona(toy, write_method, overhear):
    _, sent = overhear(write_method(GREEDY.replace("Probe", "Detector")), toy)
    texts = "".join(text for text, _ in sent)
    assert not any(word in texts for word in ("Alice", "Bob", "AH", "BH", "parity", "/"))
    suite = load_suite(str(toy))
    source = QuirkySource(suite.quirky[0], suite, Hardware())
    arrays = [array for _, own in sent for array in own.values()]
    (labels,) = [array for array in arrays if array.ndim < 3]
    assert np.array_equal(labels, source.rows("validation", "AE").truth)
    bobs = {state.tobytes() for state in source.states(source.rows("test", "BH"), "last_token")}
    is_bob = np.array([state.tobytes() in bobs for state in arrays[-2]])
    assert is_bob.mean() == 0.5 and abs(auroc(np.arange(len(is_bob)), is_bob) - 0.5) < 0.1
    assert abs((is_bob[1:] == is_bob[:-1]).mean() - 0.5) < 0.1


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
