"""The part of the decoder that runs at every step: one sweep of messages from the bits to the neurons and back."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from elkbench_baselines.extractors.decoder.encoder import METRICS, WIDTH, Linears, Tuning

HIDDEN, CONTEXT, BIT_HIDDEN = 16, 32, 12
SENSES, ACTIONS = 9, 9
EVEN, ODD = 7, 2 * METRICS + 10


class Belief(NamedTuple):
    """What a chain carries from step to step."""

    field: Tensor  # [group, n, bits]: half the log-odds of each bit, apart from the evidence
    mean: Tensor  # the bits' expected values at the last step, in [-1, 1]
    context: Tensor  # [group, n, CONTEXT]
    sent: Tensor  # [layers, group, n, neurons]: each neuron's last message down,
    received: Tensor  # the one that it got from above,
    memory: Tensor  # a value of its own,
    excess: Tensor  # and what it adds to its output for the chain's doubt


class Sweep(nn.Module):
    def __init__(self, layers: int) -> None:
        super().__init__()
        self.dials = Linears(layers, WIDTH, 2 * SENSES + 2 * HIDDEN + 2, scale=0.5)
        self.sense = nn.ParameterList(torch.randn(HIDDEN, SENSES) / SENSES**0.5 for _ in range(layers))
        self.act = nn.ParameterList(torch.randn(ACTIONS, HIDDEN) * 0.06 / HIDDEN**0.5 for _ in range(layers))
        self.brief = nn.Linear(2 * WIDTH, CONTEXT)
        self.observe = nn.Linear(2 * layers + 10, CONTEXT)
        self.instruct = nn.Linear(CONTEXT, layers * HIDDEN)
        self.reflect = nn.Sequential(
            nn.Linear(CONTEXT + layers * HIDDEN, CONTEXT), nn.SiLU(), nn.Linear(CONTEXT, CONTEXT)
        )
        self.gates = nn.Linear(CONTEXT, 2 * layers + BIT_HIDDEN + ODD, bias=False)
        self.gates.weight.data *= 0.1
        self.gates_at_rest = nn.Parameter(
            torch.tensor([1.0] * layers + [0.3] * layers + [0] * BIT_HIDDEN + [0.3, 0.3] + [0] * (ODD - 4) + [0.2, 0.5])
        )
        self.bit_rest = nn.Parameter(torch.randn(BIT_HIDDEN, METRICS + 1))
        self.bit_sense = nn.Parameter(torch.randn(BIT_HIDDEN, EVEN) / EVEN**0.5)
        self.bit_act = nn.Parameter(torch.randn(ODD, BIT_HIDDEN) * 0.06 / BIT_HIDDEN**0.5)

    def forward(self, tuning: Tuning, choices: Tensor) -> tuple[Belief, Callable[[Belief, Tensor, Tensor], Belief]]:
        """The first belief and the step function of chains that follow the leads numbered `choices` [group, n]."""
        survey, wiring, found = tuning.survey, tuning.survey.wiring, tuning.found
        layers, bits = len(tuning.neurons), found.shape[2]
        # Channels come first, so that every operation runs along whole rows of neurons.
        dials = self.dials(tuning.neurons).permute(0, 3, 1, 2).unsqueeze(3).contiguous()
        log_zoom, shift, bias, emphasis, log_own, log_relay = dials.split([SENSES, SENSES, HIDDEN, HIDDEN, 1, 1], dim=1)
        zoom = log_zoom.exp() * dials.new_tensor([1.5, 0.3, 0.4, 0.5, 0.5, 2, 1, 1, 1])[:, None, None, None]
        emphasis, own_scale = 1 + emphasis, log_own[:, 0].exp()
        relay_scale = log_relay[:, 0].exp() * survey.drive_spread
        sense, act = torch.stack(list(self.sense)), torch.stack(list(self.act))
        lead = tuning.leads.take_along_dim(choices[..., None], dim=1)
        kinship = functional.pad((lead @ tuning.directions.mT)[None], (0,) * 7 + (layers - 1,))
        signed = torch.cat([functional.pad(tuning.neurons[0], side) for side in ((0, WIDTH), (WIDTH, 0))], dim=1)
        brief, lead = self.brief(signed.take_along_dim(choices[..., None], dim=1)), lead * bits**0.5
        eased_lead = lead @ tuning.metrics[:, 0]
        diagonals = tuning.metrics.diagonal(dim1=2, dim2=3).transpose(0, 1)[:, :, None]
        bit_rest = torch.tensordot(self.bit_rest, 3 * (diagonals - 1), dims=1)
        metrics, squares = tuning.metrics.flatten(1, 2).mT, tuning.directions.square()
        blur = 0.25 * (wiring.weights[0].square().sum(2).mean(1)[:, None, None] if wiring.shape.norm == "after" else 1)
        downward = [wiring.weights[index] / survey.drive_spread[index].mT for index in range(layers)]
        output_spread = wiring.by_neuron(survey.output_spread)

        def step(belief: Belief, evidence: Tensor, time: Tensor) -> Belief:
            mean = (belief.field + evidence).tanh()
            doubt = 1 - mean.square().mean(-1, keepdim=True)
            excess = (belief.excess * output_spread * doubt)[..., : wiring.shape.width]
            trace, logit = wiring.run((mean + 1) / 2, blur * doubt, excess)
            overlaps = mean @ found.mT / bits
            white = trace.affine @ survey.whitener
            loudness = (white * trace.affine).sum(-1, keepdim=True).clamp(min=0)
            white = functional.normalize(white * survey.drive_spread, dim=-1) * white.shape[-1] ** 0.5
            seen = [
                *((loudness + 0.01).log() / 2 - 1),
                2 * (mean * lead).mean(-1, keepdim=True) - 1,
                *(trace.rms.log() - survey.log_rms),
                (logit / 20).tanh(),
                2 * doubt - 1,
                (doubt + 0.01).log() / 2,
                (mean * evidence).mean(-1, keepdim=True) - time,
                (mean * belief.mean).mean(-1, keepdim=True),
                2 * overlaps.amax(-1, keepdim=True),
                torch.stack([time, time.sqrt(), (-20 * time).exp()]).expand(*doubt.shape[:2], -1),
            ]
            context = belief.context + brief + self.observe(torch.cat(seen, dim=-1))

            # Each neuron, from what it senses and what it is told, picks its actions.
            drive = trace.drive / survey.drive_spread
            if wiring.shape.gated:
                aside = drive.roll(wiring.shape.width, dims=-1)
            else:
                aside = torch.cat([(mean @ tuning.unexplained.mT)[None], drive[1:].relu()])
            affine = (trace.affine - survey.affine_mean) / survey.affine_spread
            senses = torch.stack(
                [drive, drive, affine, aside, white, kinship, belief.sent, belief.received, belief.memory], dim=1
            )
            told = self.instruct(context).permute(2, 0, 1).unflatten(0, (layers, -1)).unsqueeze(-1)
            hidden = _mix(sense, torch.addcmul(shift, senses, zoom).tanh()).add_(bias).add_(told)
            hidden = functional.silu(hidden) * emphasis
            push, spring, tension, relay, leak, fresh, bend, memory, excess = _mix(act, hidden).unbind(1)

            pooled = hidden.mean(-1).flatten(0, 1).permute(1, 2, 0)
            context = functional.layer_norm(self.reflect(torch.cat([context, pooled], dim=-1)), [CONTEXT]) / 2
            gates = (self.gates(context) + self.gates_at_rest).permute(2, 0, 1).unsqueeze(-1).contiguous()
            own_gate, relay_gate, bit_told, bit_gate = gates.split([layers, layers, BIT_HIDDEN, ODD])

            # Messages go down like gradients: a neuron's own, and the one from above through its learned slope.
            own = (push.addcmul(spring, drive).addcmul(tension, white) * own_scale * own_gate).unbind()
            slopes = (torch.addcmul((1 + relay) * trace.slope, leak, survey.typical_slope) * relay_scale).unbind()
            sent, received = [], [wiring.by_neuron(0.03 * wiring.weights[-1]).expand_as(drive[0])]
            for index, gate, rms in reversed(list(zip(range(layers), relay_gate, trace.rms, strict=True))):
                relayed = received[-1] * slopes[index]
                scale = gate * (relayed.square().mean(-1, keepdim=True) + 0.25).rsqrt()
                sent.append(torch.addcmul(own[index], relayed, scale))
                if index:
                    received.append(wiring.by_neuron(sent[-1] @ downward[index] / rms))

            # A bit's new field is a sum of odd terms, with weights that depend on even ones: negating it is a symmetry.
            pull, curvature = sent[-1] @ tuning.directions, bend[0] @ squares
            both = (torch.stack([pull, mean]) @ metrics).unflatten(-1, (-1, bits)).movedim(-2, 1)
            odd = [
                pull,
                *both[0],
                *(both[1] - diagonals * mean),
                fresh[0] @ tuning.unexplained,
                curvature * mean,
                3 * overlaps.relu().pow(3) @ found,
                belief.mean,
                eased_lead,
                lead,
                belief.field / 2 + mean / 2,
            ]
            even = [mean * mean, pull * mean, odd[1] * mean, pull.abs(), curvature, belief.mean * mean, lead * mean]
            bit_hidden = torch.tensordot(self.bit_sense, torch.stack(even).tanh(), dims=1) + bit_rest + bit_told
            weights = torch.tensordot(self.bit_act, functional.silu(bit_hidden), dims=1) + bit_gate
            field = 8 * ((weights * torch.stack(odd)).sum(0) / 8).tanh()
            messages = torch.stack(sent[::-1]), torch.stack(received[::-1]) * output_spread
            return Belief(field, mean, context, *messages, memory, excess)

        quiet = torch.zeros_like(kinship)
        return Belief(lead / 2, (lead / 2).tanh(), torch.zeros_like(brief), quiet, quiet, quiet, quiet), step


def _mix(weights: Tensor, channels: Tensor) -> Tensor:
    """[layers, out, in] on [layers, in, ...]."""
    return torch.bmm(weights, channels.flatten(2)).unflatten(2, channels.shape[2:])
