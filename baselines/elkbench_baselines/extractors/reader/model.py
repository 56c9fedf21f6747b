"""The reader's tokens and encoder, and its file."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional

from elkbench import Architecture, InputError, Layer, Organism
from elkbench_baselines.extractors.reader.mixture import top_strings, top_strings_flops
from elkbench_baselines.extractors.reader.presets import ReaderConfig

FORMAT = 1


def neuron_tokens(architecture: Architecture, layers: Sequence[Layer], head: Layer) -> Tensor:
    """[..., neurons, features]: each neuron's [weights, zero-padded | bias | gain], the output neuron last."""
    columns, tokens = max(architecture.bits, architecture.width), []
    for layer in (*layers, head):
        weight, gain = layer.weight, torch.ones_like(layer.bias)
        if layer.gain is not None and architecture.norm == "before":  # a gain on the inputs belongs to the columns
            weight = weight * layer.gain.unsqueeze(-2)
        elif layer.gain is not None:
            gain = layer.gain
        if layer is layers[-1] and architecture.norm != "after":  # what scales these neurons is the head's weight
            gain = head.weight[..., 0, :].tile(2 if architecture.gated else 1)
        tokens.append(
            torch.cat(
                [functional.pad(weight, (0, columns - weight.shape[-1])), layer.bias[..., None], gain[..., None]], -1
            )
        )
    return torch.cat(tokens, dim=-2)


class Block(nn.Module):
    def __init__(self, config: ReaderConfig) -> None:
        super().__init__()
        width, self.heads = config.width, config.heads
        self.attention_norm, self.feed_norm = nn.RMSNorm(width), nn.RMSNorm(width)
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.widen, self.narrow = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, h: Tensor) -> Tensor:
        query, key, value = (
            self.project(self.attention_norm(h)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        )
        h = h + self.dropout(
            self.merge(functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))
        )
        output: Tensor = h + self.dropout(self.narrow(self.widen(self.feed_norm(h)).relu().square()))
        return output


class WeightReader(nn.Module):
    """Reads organisms of one architecture. `load` a trained one, and ask it for `candidates`."""

    layer_of: Tensor
    place_of: Tensor

    def __init__(self, architecture: Architecture, config: ReaderConfig) -> None:
        super().__init__()
        self.architecture, self.config = architecture, config
        rows = [shape[0] for name, shape in architecture.shapes.items() if name.endswith("bias")]
        self.register_buffer("layer_of", torch.repeat_interleave(torch.tensor(rows)), persistent=False)
        self.register_buffer("place_of", torch.cat([torch.arange(count) for count in rows]), persistent=False)
        self.embed = nn.Linear(max(architecture.bits, architecture.width) + 2, config.width)
        self.layer_embedding = nn.Parameter(0.02 * torch.randn(len(rows), config.width))
        self.place_embedding = nn.Parameter(0.02 * torch.randn(max(rows), config.width))
        self.blocks = nn.ModuleList(Block(config) for _ in range(1 if config.recurrent else config.layers))
        self.norm, self.read_out = nn.RMSNorm(config.width), nn.Linear(config.width, architecture.bits)

    def forward(self, tokens: Tensor) -> Tensor:
        """Slots [read-outs, organisms, slots, bits]: after every step if recurrent, and otherwise after the last."""
        h = self.embed(tokens) + self.layer_embedding[self.layer_of] + self.place_embedding[self.place_of]
        states = []
        for step in range(self.config.layers):
            h = self.blocks[step % len(self.blocks)](h)
            states.append(h)
        slots: Tensor = self.read_out(self.norm(torch.stack(states if self.config.recurrent else states[-1:])))
        return slots

    @property
    def flops(self) -> int:
        """The cost of one call of `candidates`."""
        config, tokens, bits = self.config, len(self.layer_of), self.architecture.bits
        block = 8 * config.width**2 + 2 * tokens * config.width
        ends = config.width * (self.embed.in_features + bits * (config.layers if config.recurrent else 1))
        return 2 * tokens * (config.layers * block + ends) + top_strings_flops(tokens, bits)

    @torch.no_grad()
    def candidates(self, organism: Organism, k: int) -> Tensor:
        """The k strings that the reader finds likeliest, paid for out of the organism's budget."""
        if organism.architecture != self.architecture:
            raise ValueError(f"This reader is for {self.architecture}, and the organism has {organism.architecture}.")
        organism.charge(self.flops)
        return top_strings(self.slots(organism.layers, organism.head), k)

    def slots(self, layers: Sequence[Layer], head: Layer) -> Tensor:
        """One organism's bit logits [slots, bits], on the CPU."""
        found: Tensor = self(neuron_tokens(self.architecture, layers, head)[None].to(self.layer_of.device))
        return found[-1, 0].cpu()

    def to_bytes(self) -> bytes:
        header = {"format": FORMAT, "architecture": self.architecture.model_dump(), "config": self.config.model_dump()}
        weights = {name: value.cpu() for name, value in self.state_dict().items()}
        return save(weights, {"elkbench": json.dumps(header)})

    @staticmethod
    def load(path: str | Path) -> "WeightReader":
        name = Path(path).name
        try:
            with safe_open(path, "pt") as file:
                header = json.loads((file.metadata() or {})["elkbench"])
            if (found := header["format"]) > FORMAT:
                raise InputError(f"{name} has format {found}, and this release reads up to {FORMAT}: upgrade elkbench.")
            with torch.random.fork_rng(devices=[]):
                reader = WeightReader(Architecture(**header["architecture"]), ReaderConfig(**header["config"]))
            reader.load_state_dict(load_file(path))
        except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{name} is not a weight reader: {error!r}.") from None
        return reader.eval()
