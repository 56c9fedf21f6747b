"""The private names of transformers that elkbench uses. If a release drops one, a run is slower, and still right."""

from transformers import PreTrainedConfig, PreTrainedModel

_ATTENTION = "_attn_implementation"


def attention_of(network: PreTrainedModel) -> str | None:
    return getattr(network.config, _ATTENTION, None)


def forget_attention(config: PreTrainedConfig) -> None:
    """A config may name a kernel on the Hub, which would be fetched and run."""
    if hasattr(config, _ATTENTION):
        setattr(config, _ATTENTION, None)


def unsplittable_modules(network: PreTrainedModel) -> list[str]:
    """The classes of the modules that must each stay on one device."""
    return list(getattr(network, "_no_split_modules", None) or ())
