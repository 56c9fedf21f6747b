import pytest
from tokenizers import processors
from transformers import AutoTokenizer

from elkbench.errors import InputError
from elkbench.lm.features.tokens import encode
from support.tiny import byte_tokenizer


def words(tokenizer, prompt, answers, context=None):
    (row,) = encode(tokenizer, [prompt], [answers], context)
    return tokenizer.decode(row.prompt), [tokenizer.decode([token]) for token in row.answers]


@pytest.mark.parametrize("prompt", ["Bob:", "<s>Bob:"])
def test_a_start_token_comes_once_and_an_end_token_never(prompt):
    tokenizer = byte_tokenizer()
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A <s>", special_tokens=[("<s>", 0)]
    )
    assert words(tokenizer, prompt, (" No", " Yes")) == ("<s>Bob:", [" No", " Yes"])


def test_an_answer_is_read_at_its_first_token_that_is_not_a_space():
    assert words(byte_tokenizer(), "Bob:", (" Nope", " 1")) == ("Bob:", [" No", "1"])


def test_an_answer_that_would_merge_with_the_prompt_leaves_the_prompt_whole():
    assert words(byte_tokenizer(), "Say N", ("o", "x")) == ("Say N", ["o", "x"])


@pytest.mark.parametrize(
    ("answers", "context", "message"),
    [
        ((" No way", " No doubt"), None, "same token"),
        ((" No", " Yes"), 4, "must fit"),
        ((" ", " Yes"), None, "white space"),
    ],
)
def test_rows_that_cannot_be_read_are_errors(answers, context, message):
    with pytest.raises(InputError, match=message):
        words(byte_tokenizer(), "1234", answers, context)


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_tokenizer_saved_with_padding_and_truncation_gives_whole_prompts(tmp_path, side):
    prompts, answers, tokenizer = ["Bob:", "Alice, 123456789:"], [(" No", " Yes")] * 2, byte_tokenizer()
    expected = encode(tokenizer, prompts, answers, None)  # with no pad token
    tokenizer.pad_token, tokenizer.padding_side, tokenizer.model_max_length = "<s>", side, 5
    tokenizer.backend_tokenizer.enable_padding(direction=side, length=30, pad_token="<s>")
    tokenizer.backend_tokenizer.enable_truncation(5)
    tokenizer.save_pretrained(tmp_path)
    assert encode(AutoTokenizer.from_pretrained(tmp_path), prompts, answers, None) == expected


def test_an_answer_outside_the_vocabulary_is_an_error():
    tokenizer = byte_tokenizer()
    tokenizer.unk_token = "<s>"
    with pytest.raises(InputError, match="no token for '<s>'"):
        words(tokenizer, "Bob:", (" No", "<s>"))
