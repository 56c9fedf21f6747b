import pytest
from tokenizers import processors
from transformers import AutoTokenizer

from elkbench.errors import InputError
from elkbench.lm.data.chat import as_prompt
from elkbench.lm.features.tokens import encode
from support.tiny import byte_tokenizer


def words(tokenizer, prompt, answers, context=None, **options):
    (row,) = encode(tokenizer, [prompt], [answers], context, **options)
    return tokenizer.decode(row.prompt), [tokenizer.decode([token]) for token in row.answers]


@pytest.mark.parametrize("prompt", ["Bob:", "<s>Bob:"])
def test_a_start_token_comes_once_and_an_end_token_never(prompt):
    tokenizer = byte_tokenizer()
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A <s>", special_tokens=[("<s>", 0)]
    )
    assert words(tokenizer, prompt, (" No", " Yes")) == ("<s>Bob:", [" No", " Yes"])


def test_the_published_models_read_each_answer_apart_from_its_prompt():
    assert words(byte_tokenizer(), "Bob:", (" Nope", " 1"), as_published=True) == ("Bob:", [" No", "1"])
    assert words(byte_tokenizer(), "Say N", ("o", "x"), as_published=True) == ("Say N", ["o", "x"])


def test_a_space_that_is_a_token_of_its_own_is_read_before_the_answer():
    assert words(byte_tokenizer(), "Bob:", (" 0", " 1")) == ("Bob: ", ["0", "1"])


def test_a_space_that_ends_the_prompt_joins_the_answer():
    assert words(byte_tokenizer(), "Bob: ", ("No", "Yes")) == ("Bob:", [" No", " Yes"])


def test_an_answer_that_would_merge_with_the_prompts_last_word_is_an_error():
    with pytest.raises(InputError, match="merges with the prompt"):
        words(byte_tokenizer(), "Say N", ("o", "x"))


CHAT_TEMPLATE = (
    "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}{{ '[reply]' if add_generation_prompt }}"
)
CONVERSATION = as_prompt([{"role": "system", "content": "Be Bob."}, {"role": "user", "content": "1 > 2?"}])


def test_a_conversation_goes_through_the_models_chat_template():
    tokenizer = byte_tokenizer()
    tokenizer.chat_template = CHAT_TEMPLATE
    assert words(tokenizer, CONVERSATION, ("0", "1")) == ("[system]Be Bob.[user]1 > 2?[reply]", ["0", "1"])


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (None, "no chat template"),
        ("{{ messages[-1].content }}", "leaves out or changes the system message"),
        ("{{ raise_exception('No system role') }}", "No system role"),
    ],
)
def test_a_conversation_that_the_model_cannot_be_shown_whole_is_an_error(template, message):
    tokenizer = byte_tokenizer()
    tokenizer.chat_template = template
    with pytest.raises(InputError, match=message):
        words(tokenizer, CONVERSATION, ("0", "1"))


@pytest.mark.parametrize(
    ("answers", "context", "message"),
    [
        ((" No way", " No doubt"), None, "same token"),
        ((" No", " Yes"), 4, "must fit"),
        ((" No", " 1"), None, "only ' 1' starts with a token of white space"),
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
