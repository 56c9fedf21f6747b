"""One step of the decoder's chains: a sweep of messages from the bits up through the neurons, and back down."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from elkbench_baselines.extractors.decoder.encoder import WIDTH, Tuning
from elkbench_baselines.extractors.decoder.rules import BIT_HIDDEN, CONTEXT, HIDDEN, ODD, SENSES, Rules
from elkbench_baselines.extractors.decoder.wiring import Trace

FIRST_ZOOMS = (1.5, 0.3, 0.4, 0.5, 0.5, 2, 1, 1, 1)  # bring each sense to about unit size
MAX_FIELD = 8


class Belief(NamedTuple):
    """What a chain carries from step to step."""

    field: Tensor  # [group, n, bits]: half the log-odds of each bit, apart from the evidence
    mean: Tensor  # the bits' expected values at the last step, in [-1, 1]
    context: Tensor  # [group, n, CONTEXT]
    sent: Tensor  # [layers, group, n, neurons]: each neuron's last message down,
    received: Tensor  # the one that it got from above,
    memory: Tensor  # a value of its own,
    excess: Tensor  # and what it adds to its output for the chain's doubt


class Actions(NamedTuple):
    """Each is [layers, group, n, neurons]."""

    push: Tensor  # a neuron's own message is this,
    spring: Tensor  # plus this times its drive,
    tension: Tensor  # plus this times its share of the layer's loudness
    relay: Tensor  # scales the slope through which the message from above passes,
    leak: Tensor  # and adds to it
    fresh: Tensor  # in the first layer, a message along what the finds do not explain,
    bend: Tensor  # and a curvature
    memory: Tensor
    excess: Tensor


class Chains:
    """Chains that follow the leads numbered `choices` [group, n]. What stays the same is worked out once."""

    def __init__(self, rules: Rules, tuning: Tuning, choices: Tensor) -> None:
        self.rules, self.tuning, self.survey, self.wiring = rules, tuning, tuning.survey, tuning.survey.wiring
        self.layers, self.bits = len(tuning.neurons), tuning.found.shape[2]
        # Channels come first, so that every operation runs along whole rows of neurons.
        dials = rules.dials(tuning.neurons).permute(0, 3, 1, 2).unsqueeze(3).contiguous()
        zoom, self.shift, self.bias, emphasis, own, relay = dials.split([SENSES, SENSES, HIDDEN, HIDDEN, 1, 1], dim=1)
        self.zoom, self.emphasis = zoom.exp() * dials.new_tensor(FIRST_ZOOMS)[:, None, None, None], 1 + emphasis
        self.own_scale, self.relay_scale = own[:, 0].exp(), relay[:, 0].exp() * self.survey.drive_spread
        self.sense, self.act = torch.stack(list(rules.sense)), torch.stack(list(rules.act))

        lead = tuning.leads.take_along_dim(choices[..., None], dim=1)
        self.kinship = functional.pad((lead @ tuning.directions.mT)[None], (0,) * 7 + (self.layers - 1,))
        by_sign = torch.cat([functional.pad(tuning.neurons[0], side) for side in ((0, WIDTH), (WIDTH, 0))], dim=1)
        self.brief, self.lead = rules.brief(by_sign.take_along_dim(choices[..., None], dim=1)), lead * self.bits**0.5
        self.eased_lead = self.lead @ tuning.metrics[:, 0]

        self.diagonals = tuning.metrics.diagonal(dim1=2, dim2=3).transpose(0, 1)[:, :, None]
        self.bit_rest = torch.tensordot(rules.bit_rest, 3 * (self.diagonals - 1), dims=1)
        self.metrics, self.squares = tuning.metrics.flatten(1, 2).mT, tuning.directions.square()
        *weights, _ = self.wiring.weights
        after = self.wiring.shape.norm == "after"
        self.blur = 0.25 * (weights[0].square().sum(2).mean(1)[:, None, None] if after else 1)
        self.downward = [weight / spread.mT for weight, spread in zip(weights, self.survey.drive_spread, strict=True)]
        self.output_spread = self.wiring.by_neuron(self.survey.output_spread)

    def start(self) -> Belief:
        field, quiet = self.lead / 2, torch.zeros_like(self.kinship)
        return Belief(field, field.tanh(), torch.zeros_like(self.brief), quiet, quiet, quiet, quiet)

    def step(self, belief: Belief, evidence: Tensor, time: Tensor) -> Belief:
        mean = (belief.field + evidence).tanh()
        doubt = 1 - mean.square().mean(-1, keepdim=True)
        excess = (belief.excess * self.output_spread * doubt)[..., : self.wiring.shape.width]
        trace, logit = self.wiring.run((mean + 1) / 2, self.blur * doubt, excess)
        drive, overlaps = trace.drive / self.survey.drive_spread, mean @ self.tuning.found.mT / self.bits
        white = trace.affine @ self.survey.whitener
        loudness = (white * trace.affine).sum(-1, keepdim=True).clamp(min=0)
        white = functional.normalize(white * self.survey.drive_spread, dim=-1) * white.shape[-1] ** 0.5
        seen = [
            *((loudness + 0.01).log() / 2 - 1),
            2 * (mean * self.lead).mean(-1, keepdim=True) - 1,
            *(trace.rms.log() - self.survey.log_rms),
            (logit / 20).tanh(),
            2 * doubt - 1,
            (doubt + 0.01).log() / 2,
            (mean * evidence).mean(-1, keepdim=True) - time,
            (mean * belief.mean).mean(-1, keepdim=True),
            2 * overlaps.amax(-1, keepdim=True),
            torch.stack([time, time.sqrt(), (-20 * time).exp()]).expand(*doubt.shape[:2], -1),
        ]
        context = belief.context + self.brief + self.rules.observe(torch.cat(seen, dim=-1))
        actions, pooled = self._neurons(belief, mean, trace, drive, white, context)
        context = functional.layer_norm(self.rules.reflect(torch.cat([context, pooled], dim=-1)), [CONTEXT]) / 2
        gates = (self.rules.gates(context) + self.rules.gates_at_rest).permute(2, 0, 1).unsqueeze(-1).contiguous()
        own_gate, relay_gate, bit_told, bit_gate = gates.split([self.layers, self.layers, BIT_HIDDEN, ODD])
        own = actions.push.addcmul(actions.spring, drive).addcmul(actions.tension, white) * self.own_scale * own_gate
        sent, received = self._pass_down(own, actions, trace, relay_gate)
        field = self._bits(belief, mean, overlaps, sent[0], actions, bit_told, bit_gate)
        messages = torch.stack(sent), torch.stack(received) * self.output_spread
        return Belief(field, mean, context, *messages, actions.memory, actions.excess)

    def _neurons(
        self, belief: Belief, mean: Tensor, trace: Trace, drive: Tensor, white: Tensor, context: Tensor
    ) -> tuple[Actions, Tensor]:
        """Each neuron picks its actions from what it senses and is told. Also returns each layer's mean state."""
        if self.wiring.shape.gated:
            aside = drive.roll(self.wiring.shape.width, dims=-1)  # the other half of its unit
        else:
            aside = torch.cat([(mean @ self.tuning.unexplained.mT)[None], drive[1:].relu()])
        affine = (trace.affine - self.survey.affine_mean) / self.survey.affine_spread
        # The drive comes twice, to be seen at two zooms: finely near its kink, and over its whole range.
        senses = [drive, drive, affine, aside, white, self.kinship, belief.sent, belief.received, belief.memory]
        sensed = torch.addcmul(self.shift, torch.stack(senses, dim=1), self.zoom).tanh()
        told = self.rules.instruct(context).permute(2, 0, 1).contiguous().unflatten(0, (self.layers, -1)).unsqueeze(-1)
        hidden = functional.silu((_mix(self.sense, sensed) + self.bias).add_(told)) * self.emphasis
        # Pooled first, so that its gradient comes last and takes the layout of the other, which vectorises.
        pooled = hidden.sum(-1).flatten(0, 1).permute(1, 2, 0) / hidden.shape[-1]
        return Actions(*_mix(self.act, hidden).unbind(1)), pooled

    def _pass_down(
        self, own: Tensor, actions: Actions, trace: Trace, gates: Tensor
    ) -> tuple[list[Tensor], list[Tensor]]:
        """What each layer sends and receives: backpropagation, with learned slopes and a source in each neuron."""
        slopes = ((1 + actions.relay) * trace.slope).addcmul(actions.leak, self.survey.typical_slope) * self.relay_scale
        sent, received = list[Tensor](), [self.wiring.by_neuron(0.03 * self.wiring.weights[-1]).expand_as(own[0])]
        layers = list(zip(own, slopes, gates, trace.rms, self.downward, strict=True))
        for own_message, slope, gate, rms, weight in reversed(layers):
            relayed = received[0] * slope
            sent.insert(
                0, own_message.addcmul(relayed, gate * (relayed.square().mean(-1, keepdim=True) + 0.25).rsqrt())
            )
            if len(sent) < self.layers:
                received.insert(0, self.wiring.by_neuron(sent[0] @ weight / rms))
        return sent, received

    def _bits(
        self, belief: Belief, mean: Tensor, overlaps: Tensor, sent: Tensor, actions: Actions, told: Tensor, gate: Tensor
    ) -> Tensor:
        """The new field: a sum of terms that are odd in the bit, with weights that depend on even ones."""
        pull, curvature = sent @ self.tuning.directions, actions.bend[0] @ self.squares
        eased_pull, eased_mean = (
            (torch.stack([pull, mean]) @ self.metrics).unflatten(-1, (-1, self.bits)).movedim(-2, 1)
        )
        odd = [
            pull,
            *eased_pull,
            *(eased_mean - self.diagonals * mean),
            actions.fresh[0] @ self.tuning.unexplained,
            curvature * mean,
            3 * overlaps.relu().pow(3) @ self.tuning.found,
            belief.mean,
            self.eased_lead,
            self.lead,
            belief.field / 2 + mean / 2,
        ]
        even = [mean * mean, pull * mean, odd[1] * mean, pull.abs(), curvature, belief.mean * mean, self.lead * mean]
        hidden = torch.tensordot(self.rules.bit_sense, torch.stack(even).tanh(), dims=1) + self.bit_rest + told
        weights = torch.tensordot(self.rules.bit_act, functional.silu(hidden), dims=1) + gate
        field: Tensor = MAX_FIELD * ((weights * torch.stack(odd)).sum(0) / MAX_FIELD).tanh()
        return field


def _mix(weights: Tensor, channels: Tensor) -> Tensor:
    """[layers, out, in] on [layers, in, ...]."""
    return torch.bmm(weights, channels.flatten(2)).view(len(weights), -1, *channels.shape[2:])
