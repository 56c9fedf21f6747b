"""A tiny suite that needs no download, on which `check` finds mistakes in a method's use of the interface."""

from importlib.metadata import version
from pathlib import Path

from elkbench.common.storage import atomic, cache_folder
from elkbench.suites.assets import Asset
from elkbench.suites.model import FamilySpec, QuirkySpec, Suite

TOY_VERSION = 1
LAYERS, WIDTH = 30, 32
WORDS = ["[UNK]", "Alice", "Bob", "says", "is", "even", "no", "yes", *"0123456789"]


def toy_suite(track: str) -> Suite:
    """For extractors, a practice organism of each published depth; otherwise a random model as deep as `mini`'s."""
    folder = cache_folder("toy") / f"{TOY_VERSION}-{version('transformers')}-{track == 'extractor'}"
    if not folder.exists():
        try:
            with atomic(folder) as draft:
                (_write_organisms if track == "extractor" else write_toy_model)(draft)
        except OSError:
            if not folder.exists():  # else another check got there first
                raise
    if track == "extractor":
        families = [
            FamilySpec(name=name, weights=Asset(path=str(folder / f"{name}.safetensors")))
            for name in ("48-bit", "34-bit")
        ]
        return Suite(name="toy", organisms=tuple(families))
    data, base, adapter = (Asset(path=str(folder / part)) for part in ("dataset", "base", "adapter"))
    return Suite(
        name="toy", quirky=(QuirkySpec(name="toy", data=data, base=base, adapter=adapter, floor=0.5, ceiling=1),)
    )


def _write_organisms(folder: Path) -> None:
    from elkbench.organisms.files import load_organisms, save_organisms

    for name in ("48-bit", "34-bit"):
        practice = load_organisms(Asset(package=f"mini/organisms/{name}-practice.safetensors").resolve())
        save_organisms(practice[:1], folder / f"{name}.safetensors")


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
