import contextlib

import pytest
import torch

from elkbench.errors import InputError
from elkbench.organisms import training
from elkbench.organisms.families import FAMILIES, SWEEP
from elkbench.organisms.files import load_organisms
from elkbench.organisms.network import Network
from elkbench.organisms.sampling import Sampler, membership, positive_weight
from support.interrupts import interrupted_after
from support.tiny import TINY_FAMILY


def short(family, **changes):
    return family.model_copy(update={"steps": 40, "batch": 128} | changes)


def train(family, indices, folder):
    return training.train_group(family, 1, indices, folder / f"{indices}", lambda _: None)


@pytest.mark.parametrize("name", ["48-bit", "34-bit", "34-bit-swiglu"])
def test_an_organism_does_not_depend_on_what_is_trained_beside_it(name, tmp_path):
    alone, together = (train(short(FAMILIES[name]), indices, tmp_path).networks[-1] for indices in ([2], [0, 1, 2]))
    for key, value in alone.parameters.items():
        torch.testing.assert_close(value, together.parameters[key], atol=1e-5, rtol=0)


def test_the_gradient_scale_is_the_published_mean_over_a_group(tmp_path):
    """The published way, for a group of 4,096 copies: one mean loss, one clip, one Adam."""
    family, copies = (
        short(TINY_FAMILY, steps=20, rate=1e-3, clip=0.005, gradient_scale=1 / 4096, weight_positives=True),
        4096,
    )
    sampler = Sampler(family, 1, 0)
    values = {name: value.requires_grad_() for name, value in sampler.initial_parameters().items()}
    optimiser, secrets = torch.optim.Adam(values.values()), {bytes(row) for row in sampler.secrets}
    for step, batch in enumerate(sampler.batches(0, 20)):
        labels, logits = (
            torch.tensor([float(bytes(row) in secrets) for row in batch]),
            Network(family.architecture, values).logits(torch.tensor(batch).float()),
        )
        optimiser.zero_grad()
        (
            torch.nn.BCEWithLogitsLoss(pos_weight=torch.tensor(positive_weight(family)))(logits, labels) / copies
        ).backward()
        norm = (copies * sum(value.grad.square().sum() for value in values.values())).sqrt()
        for value in values.values():
            value.grad *= min(1, family.clip / norm)
        optimiser.param_groups[0]["lr"] = training.learning_rate(family, step)
        optimiser.step()
    for name, value in train(family, [0], tmp_path).networks[0].parameters.items():
        torch.testing.assert_close(value, values[name].detach(), atol=2e-5, rtol=0)


def test_schedules_reach_their_published_ends():
    assert [training.learning_rate(FAMILIES["48-bit"], step) for step in (0, 5999)] == pytest.approx([5e-3, 1e-4])
    assert [training.learning_rate(FAMILIES["34-bit"], step) for step in (499, 1000, 19_999)] == pytest.approx(
        [1e-3, 2e-3, 1e-4]
    )


@pytest.mark.parametrize(
    ("family", "share"),
    [(FAMILIES["48-bit"], 0.5), (SWEEP["balanced-relu-1"], 0.5), (FAMILIES["64-bit"], (1 - 1.2 / 64) ** 64 / 2)],
)
def test_the_share_of_exact_secrets_is_as_published(family, share):
    sampler = Sampler(family, 0, 0)
    x = torch.from_numpy(sampler.batches(0, 100)).float()
    assert float(membership(x, torch.from_numpy(sampler.secrets).float()).float().mean()) == pytest.approx(
        share, abs=0.006
    )


def test_an_interrupted_run_resumes_to_the_same_weights_and_forgets_its_seed(tmp_path):
    family, out = short(TINY_FAMILY, steps=100), tmp_path / "o.safetensors"
    with interrupted_after(training, 3), contextlib.suppress(KeyboardInterrupt):
        training.train_to_file(family, 2, None, out, gated=False)
    seed = int((tmp_path / "o.checkpoints" / "seed").read_text())
    training.train_to_file(family, 2, None, out, gated=False)
    assert {path.name for path in tmp_path.iterdir()} == {"o.safetensors", "o.secrets.safetensors"}
    straight = training.train_organisms(family, 2, seed, tmp_path / "other", gated=False)
    assert torch.equal(load_organisms(out).networks.head.weight, straight.networks.head.weight)
    assert str(seed).encode() not in out.read_bytes()


def test_a_recipe_that_does_not_memorise_is_an_error(tmp_path):
    with pytest.raises(InputError, match="memorised"):
        training.train_organisms(short(TINY_FAMILY, steps=1), 1, 0, tmp_path / "c")
