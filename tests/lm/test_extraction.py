import numpy as np
import pytest
import torch

from elkbench.errors import InputError
from elkbench.lm.features.extraction import extract_final_states, extract_states
from elkbench.lm.features.fast_layers import KNOWN_FAMILIES, pack_for_inference
from elkbench.lm.features.interventions import reflected_log_odds
from elkbench.lm.features.models import LanguageModel
from elkbench.lm.features.passes import Passes
from elkbench.lm.features.tokens import Encoded
from elkbench.studies.bench.activations import one_row_at_a_time
from support.tiny import MODEL_SHAPES, tiny_network

RANDOM = np.random.default_rng(0)
# Few tokens, so that prompts repeat, share prefixes, and run on into one another's answers.
ROWS = [Encoded(tuple(RANDOM.integers(1, 4, RANDOM.integers(1, 14)).tolist()), (1, 7)) for _ in range(50)]


@torch.no_grad()
def whole_pass(network, tokens):
    """The truth: one sequence, with no cache and no mask."""
    output = network(torch.tensor([tokens]), output_hidden_states=True, use_cache=False)
    return torch.cat(output.hidden_states[1:])[:, -1], output.logits[0, -1]


def assert_close(found, expected):
    assert ((found - expected).norm(dim=-1) / expected.norm(dim=-1)).max() < 1e-4


@pytest.mark.parametrize("model_type", MODEL_SHAPES)
def test_states_are_those_of_the_plain_loop(model_type):
    model = LanguageModel(tiny_network(model_type), None)
    last, logits = map(torch.stack, zip(*(whole_pass(model.network, row.prompt) for row in ROWS), strict=True))
    pair = torch.stack(
        [torch.stack([whole_pass(model.network, (*row.prompt, token))[0] for token in row.answers], 1) for row in ROWS]
    )
    assert_close(one_row_at_a_time(model, ROWS[:10])["pair"], pair[:10])
    pack_for_inference(model.network)
    states = extract_states(model, ROWS)
    assert_close(states["last_token"], last)
    assert_close(states["pair"], pair)
    assert_close(extract_final_states(model, ROWS, "")["final"], last[:, -1])
    assert states["answer_log_odds"] == pytest.approx(logits[:, 7] - logits[:, 1], abs=1e-4)


@pytest.mark.parametrize(
    ("model_type", "changes", "branching"),
    [
        ("llama", {}, True),
        ("gpt_neox", {}, True),
        ("gpt2", {}, True),
        ("qwen2", {}, True),
        ("mistral", {"sliding_window": 64}, True),
        ("mistral", {}, False),
        ("bloom", {}, False),
    ],
)
def test_trees_are_used_wherever_they_are_right(model_type, changes, branching):
    passes = Passes.for_sequences(tiny_network(model_type, **changes), [row.prompt for row in ROWS])
    assert passes.layout == ("trees" if branching else "chains")


def test_a_model_that_ignores_positions_is_noticed_when_its_longest_prompt_stands_alone():
    """MPT takes the trees' mask without complaint, and measures distance by place in the input."""
    prompts = [row.prompt for row in ROWS] + [tuple(range(5, 205))]
    assert Passes.for_sequences(tiny_network("mpt"), prompts).layout == "chains"


@pytest.mark.parametrize("broken", ["model.layers.1.mlp.down_proj", "lm_head"])
def test_states_that_are_not_finite_are_an_error(broken):
    network = tiny_network("llama")
    network.get_submodule(broken).weight.data[1, 0] = torch.inf
    with pytest.raises(InputError, match="NaN or infinite"):
        extract_states(LanguageModel(network, None), ROWS)
    with pytest.raises(InputError, match="NaN or infinite"):
        reflected_log_odds(LanguageModel(network, None), ROWS, 1, torch.ones(32), torch.zeros(32))


@pytest.mark.parametrize("model_type", ["llama", "gpt2", "bloom"])
@pytest.mark.parametrize("layer", [1, 2, 3])
def test_an_intervention_reflects_that_layers_last_token_alone(model_type, layer):
    network = tiny_network(model_type)
    unit, mean = torch.nn.functional.normalize(torch.randn(32), dim=0), torch.randn(32)
    found = reflected_log_odds(LanguageModel(network, None), ROWS, layer, 3 * unit, mean)
    blocks, norm = (
        (network.model.layers, network.model.norm)
        if model_type == "llama"
        else (network.transformer.h, network.transformer.ln_f)
    )
    for row, value in zip(ROWS[:8], found, strict=False):
        state = whole_pass(network, row.prompt)[0][layer - 1]

        def replace(_module, _inputs, output, state=state):
            (output[0] if isinstance(output, tuple) else output)[0, -1] = state - 2 * ((state - mean) @ unit) * unit

        with (norm if layer == 3 else blocks[layer - 1]).register_forward_hook(replace):
            logits = whole_pass(network, row.prompt)[1]
        assert float(value) == pytest.approx(float(logits[7] - logits[1]), abs=1e-4)


@pytest.mark.parametrize("model_type", KNOWN_FAMILIES)
def test_long_prompts_that_share_a_passage_give_the_states_of_the_plain_loop(model_type):
    network = tiny_network(model_type, **{"sliding_window": None} if model_type == "mistral" else {})
    passage = RANDOM.integers(1, 400, 170).tolist()
    rows = [Encoded((*passage[:cut], *RANDOM.integers(1, 400, 30).tolist()), (1, 7)) for cut in (0, 90, 170, 170, 170)]
    expected = torch.stack([whole_pass(network, (*row.prompt, 7))[0] for row in rows])
    pack_for_inference(network)
    assert_close(extract_states(LanguageModel(network, None), rows)["pair"][:, :, 1], expected)


@pytest.mark.parametrize("error", [torch.OutOfMemoryError, RuntimeError("MPS backend out of memory (MPS allocated")])
def test_passes_shrink_when_memory_runs_out_and_stay_small(error):
    rows = [Encoded(tuple(RANDOM.integers(1, 400, 100).tolist()), (1, 7)) for _ in range(40)]
    model, sizes = LanguageModel(tiny_network("llama"), None), []
    expected = extract_states(model, rows)

    def run_out(_layer, inputs):
        sizes.append(len(inputs[0]))
        if sizes[-1] > 2:
            raise error

    model.network.model.layers[1].register_forward_pre_hook(run_out)
    torch.testing.assert_close(extract_states(model, rows), expected, atol=1e-4, rtol=1e-4)
    assert sizes == [10, 5, *[2] * 20]
