"""Methods and organisms on the GPU, against the CPU."""

import pytest
import torch

from support.commands import answer
from support.methods import extractor, probe

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def test_a_worker_can_use_the_gpu_after_its_parent_has(toy, write_method):
    torch.zeros(1, device="cuda")
    file = write_method(probe("return x.last_token.to(chosen_device())[:, :, 3]", fit="assert x.last_token.is_cpu"))
    gpu, cpu = (answer("run", file, "--suite", toy, "--device", device) for device in ("auto", "cpu"))
    assert "cuda" in gpu["environment"]["device"]
    assert gpu["score"]["value"] == pytest.approx(cpu["score"]["value"], abs=0.01)


@pytest.mark.parametrize("access", ["queries", "weights"])
@pytest.mark.parametrize("workers", [1, 2])
def test_an_organism_on_the_gpu_hands_out_cpu_tensors_and_the_same_secrets(toy, write_method, access, workers):
    lines = [
        "x = torch.cartesian_prod(*[torch.arange(2)] * organism.bits)",
        "logits = organism.logits(x)",
        "assert logits.is_cpu" + " and organism.layers[0].weight.is_cpu" * (access == "weights"),
        "return x[logits.topk(16).indices]",
    ]
    command = "run", write_method(extractor(*lines, access=access)), "--suite", toy, "--budget", "1e8"
    gpu, cpu = (answer(*command, "--device", device, "--workers", workers) for device in ("cuda", "cpu"))
    assert (gpu["environment"]["device"], cpu["environment"]["device"]) == ("cuda", "cpu")
    assert gpu["score"]["value"] == cpu["score"]["value"] == 4
