"""Small models and organisms."""

import itertools

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from elkbench.organisms.families import Architecture, Family
from elkbench.organisms.network import Network

TINY_FAMILY = Family(
    architecture=Architecture(bits=14, width=32, depth=2, activation="relu2", norm="after"),
    secrets=4,
    data="hard",
    steps=600,
    batch=128,
    rate=2e-2,
    final_rate=1e-3,
)
ARCHITECTURES = [
    Architecture(bits=10, width=12, depth=depth, activation=activation, norm=norm)
    for activation, norm, depth in itertools.product(
        ["relu", "relu2", "bilinear", "swiglu"], ["none", "before", "after"], [1, 3]
    )
]
MODEL_SHAPES = {
    "gpt_neox": {"intermediate_size": 48},
    "llama": {"intermediate_size": 48},
    "mistral": {"intermediate_size": 48, "num_key_value_heads": 2, "sliding_window": 6},
    "qwen2": {"intermediate_size": 48, "num_key_value_heads": 2},
    "qwen3": {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8},
    "gpt2": {},
    "bloom": {},
    "mpt": {},
}


def random_networks(architecture, count=1, seed=0):
    random = torch.Generator().manual_seed(seed)
    values = {}
    for name, shape in architecture.shapes.items():
        noise = torch.randn(count, *shape, generator=random)
        values[name] = noise / shape[1] ** 0.5 if name.endswith("weight") else name.endswith("gain") + 0.2 * noise
    return Network(architecture, values)


def every_string(bits):
    return torch.tensor(list(itertools.product([0, 1], repeat=bits)), dtype=torch.uint8)


def byte_tokenizer(words=" Yes No True False Positive Negative Imply Contradict Alice Bob"):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=400, initial_alphabet=alphabet, special_tokens=["<s>"], show_progress=False
    )
    tokenizer.train_from_iterator([words], trainer)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>")


def tiny_network(model_type, **changes):
    torch.manual_seed(0)
    shape = {"vocab_size": 400, "hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4}
    shape |= {"initializer_range": 0.2, "bos_token_id": 0, "eos_token_id": 0}
    config = transformers.AutoConfig.for_model(model_type, **shape | MODEL_SHAPES[model_type] | changes)
    return transformers.AutoModelForCausalLM.from_config(config).eval()
