"""Where in a model each site is, and hooks that read or change the states there."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils.generic import ModelOutput

from elkbench.errors import InputError

# Given a layer's number and its states [sequences, tokens, width], it may return others to take their place.
Visit = Callable[[int, Tensor], Tensor | None]

ATTENTIONS = ("self_attn", "self_attention", "attention", "attn")
OUTPUT_PROJECTIONS = ("o_proj", "out_proj", "c_proj", "dense")
MLPS = ("mlp", "feed_forward", "ffn", "block_sparse_moe", "fc2")
DOWN_PROJECTIONS = ("down_proj", "dense_4h_to_h", "c_proj", "fc_out", "fc2")


def layers_of(network: PreTrainedModel) -> nn.ModuleList:
    """Layer n, in results, plots and interventions alike, is the output of the nth of these; the last, once normed."""
    depth = network.config.get_text_config().num_hidden_layers
    for module in network.get_decoder().modules():
        if isinstance(module, nn.ModuleList) and len(module) == depth:
            return module
    raise InputError("This model does not keep its layers in one list, so their states cannot be read.")


def body_of(network: PreTrainedModel) -> PreTrainedModel:
    """The model without its head: the innermost one that holds the layers."""
    layers = layers_of(network)
    return [each for each in network.modules() if isinstance(each, PreTrainedModel) and layers in each.modules()][-1]


def _child(module: nn.Module | None, names: Iterable[str]) -> nn.Module | None:
    children = dict(module.named_children()) if module is not None else {}
    return next((children[name] for name in names if name in children), None)


def _module_at(network: PreTrainedModel, blocks: nn.ModuleList, site: str, layer: int) -> nn.Module:
    block = blocks[layer - 1]
    if site == "residual":
        return body_of(network) if layer == len(blocks) else block
    if site == "heads":
        found = _child(_child(block, ATTENTIONS), OUTPUT_PROJECTIONS)
    else:
        mlp = _child(block, MLPS)
        found = _child(mlp, DOWN_PROJECTIONS) or mlp  # some MLPs add the residual after that projection
    if found is None:
        raise InputError(f"Layer {layer} of this {network.config.model_type} model has no {site} that can be read.")
    return found


@contextmanager
def hooked(
    network: PreTrainedModel, site: str, layers: Iterable[int], shape: tuple[int, ...], visit: Visit
) -> Iterator[None]:
    """Call `visit` at a site of each of `layers`, during one forward pass on tokens of the given shape."""
    waiting, blocks = set(layers), layers_of(network)

    def hook(layer: int, _module: nn.Module, *inputs_and_output: Any) -> Any:
        passed = inputs_and_output[-1]  # a hook that runs before its module has the inputs alone
        states = first_tensor(passed)
        if states.shape[:-1].numel() != shape[0] * shape[1]:
            raise InputError(f"This model keeps several states for each token in layer {layer}, so none can be read.")
        waiting.discard(layer)
        changed = visit(layer, states.reshape(*shape, -1))
        return None if changed is None else with_first_tensor(passed, changed.reshape(states.shape))

    with ExitStack() as hooks:
        for layer in sorted(waiting):
            module = _module_at(network, blocks, site, layer)
            register = module.register_forward_pre_hook if site == "heads" else module.register_forward_hook
            hooks.enter_context(register(partial(hook, layer)))
        yield
    if waiting:
        raise InputError(
            f"This model does not run the {site} of layer {min(waiting)} as a module, so it cannot be read."
        )


def first_tensor(passed: Any) -> Tensor:
    """The states among a module's inputs or outputs."""
    states: Tensor = passed if isinstance(passed, Tensor) else passed[0]
    return states


def with_first_tensor(passed: Any, states: Tensor) -> Any:
    if isinstance(passed, ModelOutput):
        passed[next(iter(passed))] = states
        return passed
    return states if isinstance(passed, Tensor) else type(passed)([states, *passed[1:]])
