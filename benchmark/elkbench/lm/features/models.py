"""Loading a language model with its adapter, as fast as it can run while it stays the same model."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
import transformers
from accelerate import dispatch_model
from peft import PeftModel
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from elkbench.common.devices import free_device_memory
from elkbench.common.hardware import Hardware
from elkbench.errors import InputError
from elkbench.lm.data.chat import text_of
from elkbench.lm.data.rows import Rows
from elkbench.lm.features.adapters import attach, first_changed, merges_well
from elkbench.lm.features.fast_layers import pack_for_inference
from elkbench.lm.features.internals import forget_attention
from elkbench.lm.features.passes import Passes
from elkbench.lm.features.placement import plan_shards
from elkbench.lm.features.plain import Reference, plain_pass
from elkbench.lm.features.tokens import Encoded, Tokens, encode
from elkbench.lm.features.transcripts import prompt_tokens

TRIAL_TOKENS = tuple(range(8))
VOCABULARY_FILES = ("tokenizer.json", "tokenizer.model", "vocab.json")


@dataclass(frozen=True)
class LanguageModel:
    network: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    wrapper: PeftModel | None = None  # peft's model around the network, for an adapter that does not work without it
    _checked: dict[tuple[bool, int, int], Passes] = field(default_factory=dict, init=False, repr=False)

    @property
    def context(self) -> int | None:
        config = self.network.config.get_text_config()
        return getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Its layers, its width, and the attention heads of a layer."""
        config = self.network.config.get_text_config()
        return config.num_hidden_layers, config.hidden_size, getattr(config, "num_attention_heads", 0)

    def encode(self, rows: Rows) -> list[Encoded]:
        return self.encode_texts(rows.prompts.tolist(), rows.answers.tolist(), as_published=rows.as_published)

    def encode_texts(
        self, prompts: Sequence[str], answers: Sequence[Sequence[str]], *, as_published: bool = False
    ) -> list[Encoded]:
        return self._in_vocabulary(encode(self.tokenizer, prompts, answers, self.context, as_published=as_published))

    def encode_prompts(self, prompts: Sequence[str]) -> list[Encoded]:
        """Rows that have no answers."""
        encoded = [Encoded(prompt_tokens(self.tokenizer, prompt), ()) for prompt in prompts]  # type: ignore[arg-type]
        for prompt, row in zip(prompts, encoded, strict=True):
            if not 0 < len(row.prompt) <= (self.context or len(row.prompt)):
                raise InputError(
                    f"A text has {len(row.prompt)} tokens, and the model reads from 1 to {self.context}: "
                    f"{text_of(prompt)[:60]!r}…"
                )
        return self._in_vocabulary(encoded)

    def _in_vocabulary(self, encoded: list[Encoded]) -> list[Encoded]:
        known = self.network.config.get_text_config().vocab_size
        if (largest := max(max(row.prompt + row.answers) for row in encoded)) >= known:
            raise InputError(f"The tokenizer is not this model's: it gave token {largest}, and the model has {known}.")
        return encoded

    def passes(self, sequences: Sequence[Tokens], *, shared: bool = True) -> Passes:
        """As `Passes.for_sequences`, whose check is repeated only for sequences of new lengths."""
        lengths = list(map(len, sequences))
        for (was_shared, shortest, longest), passes in self._checked.items():
            if was_shared == shared and shortest <= min(lengths) and max(lengths) <= longest:
                return passes
        passes = Passes.for_sequences(self.network, sequences, wrapper=self.wrapper, shared=shared)
        self._checked[shared, min(lengths), max(lengths)] = passes
        return passes


def load_model(
    base: Path,
    adapter: Path | None,
    hardware: Hardware,
    *,
    trained_copies: int = 0,
    packed: bool = False,
    sample: Callable[[LanguageModel], Sequence[Tokens]] = lambda _: [TRIAL_TOKENS],
) -> LanguageModel:
    """A model with its adapter merged and, if `packed`, with fast layers that have no gradients.

    Both are kept only if they change nothing, against peft's plain pass, on some of the sequences that `sample` gives.
    Training keeps `trained_copies` of each weight.
    """
    model = _load_plain(base, adapter, hardware, trained_copies)
    if adapter is None and not packed:
        return model
    sequences = sample(model)
    checked = {min(sequences, key=len), max(sequences, key=len)}
    if adapter and model.wrapper:
        changed = first_changed(model.network, model.wrapper, sequences)
        if changed is None:
            raise InputError(f"The adapter {adapter.name} changes nothing in the model's states or answers.")
        checked.add(changed)
    expected = {sequence: Reference(model.network, model.wrapper, sequence) for sequence in checked}

    def unchanged(network: PreTrainedModel) -> bool:
        return all(plain.matches(plain_pass(network, None, sequence)) for sequence, plain in expected.items())

    if not (_speed_up(model, packed=packed) and unchanged(model.network)):
        del model
        free_device_memory()
        model = _load_plain(base, adapter, hardware, trained_copies)
        if not unchanged(model.network):
            return model
    return replace(model, wrapper=None)


def _speed_up(model: LanguageModel, *, packed: bool) -> bool:
    """False if it failed halfway, which spoils the model."""
    sharded = any(weight.is_meta for weight in model.network.parameters())
    try:
        if model.wrapper and merges_well(model.network) and not sharded:
            model.wrapper.merge_and_unload()
        if packed:
            pack_for_inference(model.network)
    except (NotImplementedError, AttributeError, ValueError, RuntimeError):  # not every kind of adapter merges
        return False
    return True


def _load_plain(base: Path, adapter: Path | None, hardware: Hardware, trained_copies: int) -> LanguageModel:
    """The base first, then the adapter: `AutoModel` on an adapter's folder picks a base and a revision of its own."""
    transformers.logging.disable_progress_bar()
    if (base / "adapter_config.json").exists():
        raise InputError(f"{base.name} holds an adapter. Give it as the adapter, and the model under it as the base.")
    if not (base / "config.json").exists():
        raise InputError(f"{base.name} has no config.json, so it is not a model's folder.")
    device, dtype = hardware.torch_device(), getattr(torch, hardware.dtype)
    try:
        config = AutoConfig.from_pretrained(base, trust_remote_code=False)
        forget_attention(config)
        tokenizer = load_tokenizer(base, adapter)
        with torch.device("meta"):
            skeleton = AutoModelForCausalLM.from_config(copy.deepcopy(config), dtype=dtype, trust_remote_code=False)
        shards = plan_shards(skeleton, device, trained_copies)
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            base,
            config=config,
            dtype=dtype,
            device_map="cpu" if shards else device,  # whole, so that an adapter loads as it does on one device
            trust_remote_code=False,
            output_loading_info=True,
        )
        network, report = loaded
        if missing := report["missing_keys"]:
            raise InputError(f"The base model's files lack {sorted(missing)[0]}.")
        wrapper = None if adapter is None else attach(network, adapter)
        if shards:
            dispatch_model(network, shards)
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        raise InputError(f"Cannot load the model: {error}") from None
    return LanguageModel(network.eval().requires_grad_(False), tokenizer, wrapper)


def load_tokenizer(base: Path, adapter: Path | None) -> PreTrainedTokenizerBase:
    """One that is saved beside an adapter is the one that it was trained with, and may have more tokens."""
    tokenizer = AutoTokenizer.from_pretrained(base, trust_remote_code=False)
    if adapter and any((adapter / name).exists() for name in VOCABULARY_FILES):
        config = AutoConfig.from_pretrained(base, trust_remote_code=False)
        own = AutoTokenizer.from_pretrained(adapter, config=config, trust_remote_code=False)
        own.chat_template = own.chat_template or tokenizer.chat_template
        tokenizer = own
    if len(tokenizer) <= len(tokenizer.all_special_tokens):  # transformers makes up an empty one
        raise InputError(f"{base.name} has no tokenizer. Save the model's tokenizer.json there.")
    return tokenizer
