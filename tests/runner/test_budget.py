"""The harness measures an extractor's arithmetic, whatever the method says of it."""

import platform
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from elkbench.tracks.extractor.torch_flops import counting_torch_flops
from support.commands import elkbench
from support.methods import extractor

needs_glibc = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="sampling needs glibc")
TEN_BUDGETS = "for _ in range(round(10 * 1e10 / (2 * 500**3))): a @ a"


def statuses(toy, file, budget):
    finished = elkbench("run", file, "--suite", toy, "--budget", budget, "--json")
    return {cell["status"] for cell in finished.json["cells"]}


def test_the_count_is_torchs_own_and_sees_threads_too():
    def work():
        weight = torch.ones(7, 5, requires_grad=True)
        hidden = functional.linear(torch.ones(2, 3, 5), weight, torch.ones(7))
        functional.conv1d(hidden @ hidden.mT, torch.ones(4, 3, 2)).sum().backward()
        with torch.inference_mode():
            torch.mm(weight, weight.T, out=torch.empty(7, 7))

    with FlopCounterMode(display=False) as expected:
        work()
    with counting_torch_flops() as counted, ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()
    assert counted.flops == expected.get_total_flops() > 0


def test_products_that_torchs_own_counter_misses_are_counted():
    with counting_torch_flops() as counted:
        torch.ones(6, 5) @ torch.ones(5)
        torch.zeros(2, 4).addbmm_(torch.ones(9, 2, 3), torch.ones(9, 3, 4))
        functional.scaled_dot_product_attention(*torch.ones(3, 1, 1, 10, 8))
    assert counted.flops == 2 * (6 * 5 + 9 * 2 * 3 * 4 + 2 * 10 * 10 * 8)


@pytest.mark.parametrize(("access", "status"), [("weights", "uncharged arithmetic"), ("queries", "over budget")])
def test_every_run_counts_torchs_matmuls(toy, write_method, access, status):
    file = write_method(extractor("torch.ones(300, 300) @ torch.ones(300, 300)", "return []", access=access))
    assert statuses(toy, file, 2e7) == {status}


@needs_glibc
@pytest.mark.parametrize(
    "call", ["work()", "p = multiprocessing.get_context('fork').Process(target=work); p.start(); p.join()"]
)
def test_ten_budgets_in_numpy_fail_also_in_another_process(toy, write_method, call):
    work = f"import multiprocessing, numpy\ndef work():\n    a = numpy.ones((500, 500), 'f')\n    {TEN_BUDGETS}\n"
    assert statuses(toy, write_method(work + extractor(call, "return []", access="weights")), 1e10) == {"over budget"}


def test_slow_python_is_no_arithmetic(toy, write_method):
    """A second at any processor's best rate is hundreds of these budgets."""
    lines = [
        "import time; x = torch.zeros(organism.bits); end = time.process_time() + 1",
        "while time.process_time() < end: x[sum(range(100)) % 3] += 1",
        "return []",
    ]
    assert statuses(toy, write_method(extractor(*lines, access="weights")), 2e7) == {"ok"}
