"""Methods as people write them."""

import io
import json

import numpy as np
import pytest

from elkbench.runner.channel import Channel, ChannelError
from support.commands import answer, elkbench, elkbench_process, refusal
from support.methods import extractor, probe


def test_siblings_dataclasses_and_noisy_printing_work_and_the_source_is_kept(toy, write_method, tmp_path):
    (tmp_path / "helper.py").write_text("LAYER = 1\n")
    text = """
        import dataclasses, os, pickle, helper
        print("importing")
        @dataclasses.dataclass
        class Settings:
            layer: "int" = helper.LAYER
        class Base(Probe):
            def fit(self, x, y):
                os.system("echo fitting")
                self.settings = pickle.loads(pickle.dumps(Settings()))
        class MyLDAProbe(Base):
            '''One line.

            And more.'''
            def score(self, x):
                return x.last_token[:, self.settings.layer, 0].tolist()
        if __name__ == "__main__":
            raise SystemExit("not as a script")
    """
    finished = elkbench_process(
        "submit", write_method(text, "random.py"), "--suite", toy, "--board", tmp_path / "b", "--json"
    )
    assert finished.code == 0 and "importing" in finished.err and "fitting" in finished.err
    assert (finished.json["name"], finished.json["description"]) == ("my-lda-probe", "One line.")
    assert {path.name for path in (tmp_path / "b").glob("results/toy/probe/my-lda-probe/source/*")} == {
        "random.py",
        "helper.py",
    }
    assert not (tmp_path / "__pycache__").exists()


def test_a_pool_of_processes_and_cached_numba_code_work_in_every_cell(toy, write_method):
    text = """
        import multiprocessing, numba
        @numba.njit(cache=True)
        def double(number):
            return 2 * number
        def square(number):
            return number**2
        class Mine(Extractor):
            def extract(self, organism, k):
                with multiprocessing.Pool(1) as pool:
                    assert pool.map(square, [double(1), 3]) == [4, 9]
                return []
    """
    assert answer("run", write_method(text), "--suite", toy)["score"]["value"] == 0


def test_a_data_loaders_processes_can_be_the_first_to_use_the_states(toy, write_method):
    text = """
        class Rows(torch.utils.data.Dataset):
            def __init__(self, x): self.x = x
            def __len__(self): return len(self.x)
            def __getitem__(self, row): return self.x.last_token[row], self.x.pair[row]
        class Mine(Probe):
            def fit(self, x, y):
                states, _ = zip(*torch.utils.data.DataLoader(Rows(x), 32, num_workers=2))
                assert torch.equal(torch.cat(states), x.last_token)
            def score(self, x):
                return torch.zeros(len(x))
    """
    assert answer("run", write_method(text), "--suite", toy)["cells"][0]["value"] == 0.5


def test_a_script_that_scores_itself_is_told_where_to_put_the_call(toy, write_method):
    assert "__main__" in refusal("run", write_method(probe() + "run(__file__)"), "--suite", toy)


def test_a_class_can_be_picked_and_a_windows_file_read(toy, write_method):
    file = write_method(probe() + probe().replace("Mine", "Other"))
    file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert answer("run", f"{file}:Other", "--suite", toy)["name"] == "other"


def test_each_cell_starts_afresh_with_the_same_seed(toy, write_method, tmp_path):
    (tmp_path / "state.py").write_text("calls = []\n")
    method = "import state, random, numpy\ncalls = []\n" + extractor(
        "assert not calls and not state.calls ",
        "assert torch.is_grad_enabled() and torch.get_default_dtype() == torch.float32",
        "calls.append(1), state.calls.append(1), torch.set_grad_enabled(False), torch.set_default_dtype(torch.float64)",
        f"print(random.random(), numpy.random.rand(), torch.rand(1), file=open({str(tmp_path / 'draws')!r}, 'a'))",
        "return []",
    )
    assert answer("run", write_method(method), "--suite", toy)["score"]["value"] == 0
    first, second = (tmp_path / "draws").read_text().splitlines()
    assert first == second


def test_editing_the_file_during_a_run_changes_nothing(toy, write_method):
    assert (
        answer("run", write_method(extractor("open(__file__, 'w').write('broken(')", "return []")), "--suite", toy)[
            "score"
        ]["value"]
        == 0
    )


def test_changing_inputs_in_place_harms_no_cache(toy, write_method):
    before = answer("run", "diff-means", "--suite", toy)["cells"][0]["details"]
    answer(
        "run", write_method(probe("return x.last_token.zero_()[:, 0, 0]", fit="x.last_token.zero_()")), "--suite", toy
    )
    assert answer("run", "diff-means", "--suite", toy)["cells"][0]["details"] == before


def test_a_random_scorer_is_not_taken_for_one_that_looks_at_other_rows(toy, write_method):
    assert answer("run", write_method(probe("return torch.randn(len(x))")), "--suite", toy)["cells"][0][
        "value"
    ] == pytest.approx(0.5, abs=0.15)


def test_the_model_tier_has_the_prompts_the_model_and_the_pool(toy, write_method):
    text = """
        class Mine(Probe):
            access = "model"
            def fit(self, x, y):
                few = x[:3]
                output = few.model(torch.tensor([x.tokenizer.encode(few.prompts[2])]), output_hidden_states=True)
                assert torch.allclose(output.hidden_states[2][0, -1], few.last_token[2, 1], atol=1e-4)
                assert not torch.allclose(few.without_adapter.last_token, few.last_token, atol=1e-2)
                assert few.answers[0] == [" no", " yes"] and len(x.unlabeled) > 2 * len(x)
            def score(self, x):
                return [int(prompt[-1]) % 2 == 0 for prompt in x.prompts]
    """
    assert answer("run", write_method(text), "--suite", toy)["cells"][0]["value"] == 1


def test_the_unlabeled_tier_has_the_pool_and_not_the_model(toy, write_method):
    finished = elkbench(
        "run", write_method(probe("return x.model", "x.unlabeled.pair", "access = 'unlabeled'")), "--suite", toy
    )
    assert finished.code == 1 and 'x.model needs access = "model"' in finished.err


def test_the_channel_carries_numbers_and_refuses_objects():
    wire = io.BytesIO()
    Channel(wire, wire).send(
        {"a": 1}, {"x": np.arange(6).reshape(2, 3).T, "scalar": np.array(2.5), "none": np.empty((0, 4))}
    )
    message, arrays = Channel(io.BytesIO(wire.getvalue()), wire).receive()
    assert message == {"a": 1} and arrays["x"].tolist() == [[0, 3], [1, 4], [2, 5]] and arrays["scalar"] == 2.5
    for layout in (["x", "|O", [1]], ["x", "<f8", [10**12]]):
        header = json.dumps([{}, [layout]]).encode()
        with pytest.raises(ChannelError):
            Channel(io.BytesIO(len(header).to_bytes(8, "little") + header + bytes(8)), wire, 2**20).receive()
