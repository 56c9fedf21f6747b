from support.commands import answer
from support.methods import probe


def test_check_takes_a_method_that_pads_and_has_weights_of_the_real_width(write_method):
    score = "x.tokenizer(x.prompts, padding=True); return (x.last_token * torch.ones(30, 576)).sum(-1)"
    assert answer("check", write_method(probe(score, header="access = 'model'")))["ok"]
