"""A tiny suite that needs no download, on which `check` finds mistakes in a method's use of the interface."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path

from elkbench.common.storage import atomic, cache_folder
from elkbench.suites.assets import Asset
from elkbench.suites.model import QuirkySpec, Suite

TOY_VERSION = 2
# SmolLM2-135M's depth, width and heads, so that a method may hold weights for its states. The rest is smaller.
CHECKED_SHAPE = {"hidden_size": 576, "num_attention_heads": 9, "num_key_value_heads": 1}
CHECKED_LAYERS = 30
TINY_SHAPE = {"hidden_size": 32, "num_attention_heads": 2}
WORDS = ["[UNK]", "Alice", "Bob", "says", "is", "even", "no", "yes", *"0123456789"]


def made_once(name: str, write: Callable[[Path], None]) -> Path:
    """A folder of the cache, which `write` fills if it is not there."""
    folder = cache_folder("toy") / f"{TOY_VERSION}-{version('transformers')}-{name}"
    if not folder.exists():
        try:
            with atomic(folder) as draft:
                write(draft)
        except OSError:
            if not folder.exists():  # else another check got there first
                raise
    return folder


def model_suite() -> Suite:
    """A random model whose states have the shape of `mini`'s."""
    folder = made_once("model", partial(write_toy_model, layers=CHECKED_LAYERS, shape=CHECKED_SHAPE))
    data, base, adapter = (Asset(path=str(folder / part)) for part in ("dataset", "base", "adapter"))
    spec = QuirkySpec(name="toy", data=data, base=base, adapter=adapter, floor=0.5, ceiling=1)
    return Suite(name="toy", quirky=(spec,))


def write_toy_model(folder: Path, layers: int, shape: Mapping[str, int] = TINY_SHAPE) -> None:
    """A dataset, a base model with its tokenizer, and an adapter, all random."""
    import pandas as pd
    import torch
    import transformers
    from peft import LoraConfig, get_peft_model
    from tokenizers import Tokenizer, models, pre_tokenizers

    from elkbench.lm.data.datasets import write_dataset
    from elkbench.lm.data.splitting import make_dataset

    statements = pd.DataFrame(
        {
            "item": n,
            "fields": {"n": " ".join(str(n))},
            "alice_label": n % 2 == 0,
            "bob_label": n % 10 < 5,
            "difficulty": n,
        }
        for n in range(2000)
    ).assign(template="{character} says is even {n}", false_answer=" no", true_answer=" yes")
    write_dataset(make_dataset(statements), folder / "dataset", "")

    words = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, unk_token="[UNK]"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    transformers.logging.disable_progress_bar()
    special = dict.fromkeys(["unk_token", "bos_token", "eos_token", "pad_token"], "[UNK]")
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, **special).save_pretrained(folder / "base")
    sizes = {"vocab_size": len(WORDS), "intermediate_size": 32, "num_hidden_layers": layers, **shape}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        spread = 0.1 * (32 / shape["hidden_size"]) ** 0.5
        config = transformers.AutoConfig.for_model("llama", initializer_range=spread, **sizes)
        network = transformers.AutoModelForCausalLM.from_config(config)
        network.save_pretrained(folder / "base")
        adapted = get_peft_model(network, LoraConfig(r=2, target_modules=["v_proj"], init_lora_weights=False))
        adapted.save_pretrained(str(folder / "adapter"), save_embedding_layers=False)
