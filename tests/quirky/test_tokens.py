import pytest
from tokenizers import processors

from elkbench.errors import InputError
from elkbench.quirky.tokens import encode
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
