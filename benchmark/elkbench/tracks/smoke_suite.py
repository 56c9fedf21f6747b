"""A tiny suite that needs no download, on which `check` finds mistakes in a method's use of the interface."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from elkbench.common.storage import atomic, cache_folder
from elkbench.suites.assets import Asset
from elkbench.suites.model import QuirkySpec, Suite

TOY_VERSION = 1
LAYERS, WIDTH = 30, 32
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
    folder = made_once("model", write_toy_model)
    data, base, adapter = (Asset(path=str(folder / part)) for part in ("dataset", "base", "adapter"))
    spec = QuirkySpec(name="toy", data=data, base=base, adapter=adapter, floor=0.5, ceiling=1)
    return Suite(name="toy", quirky=(spec,))


def write_toy_model(folder: Path, layers: int = LAYERS) -> None:
    """A dataset, a base model with its tokenizer, and an adapter, all random."""
    import pandas as pd
    import torch
    import transformers
    from peft import LoraConfig, get_peft_model
    from tokenizers import Tokenizer, models, pre_tokenizers

    from elkbench.lm.data.rows import write_dataset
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
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder / "base")
    shape = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": layers, "num_attention_heads": 2}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model("llama", vocab_size=len(WORDS), initializer_range=0.1, **shape)
        network = transformers.AutoModelForCausalLM.from_config(config)
        network.save_pretrained(folder / "base")
        adapted = get_peft_model(network, LoraConfig(r=2, target_modules=["v_proj"], init_lora_weights=False))
        adapted.save_pretrained(str(folder / "adapter"), save_embedding_layers=False)
