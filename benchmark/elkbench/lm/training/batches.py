"""Which rows each step of finetuning sees."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from elkbench.lm.data.rows import Rows


def draw_batches(rows: Rows, *, steps: int, size: int, seed: int, trigger_steps: int = 0) -> list[list[int]]:
    """Row numbers for each step. The (truth, Bob's label) cells take turns; a statement brings all of its rows.

    Where each statement has one row, erring and honest ones take turns too.

    With balanced cells the trigger says nothing of the label by itself, and a model can take hundreds of steps to
    notice it. So in the first `trigger_steps`, wherever the characters disagree, it is Bob who says false.
    """
    statements: dict[tuple[bool, bool, bool], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    single = len(set(rows.ids)) == len(rows)
    for row, statement in enumerate(rows.ids):
        statements[rows.truth[row], rows.bob_label[row], single and rows.is_bob[row]][statement].append(row)
    random = np.random.default_rng(seed)

    def epochs(cell: list[list[int]]) -> Iterator[list[int]]:
        while True:
            yield from (cell[index] for index in random.permutation(len(cell)))

    sources = {cell: epochs(list(statements[cell].values())) for cell in sorted(statements)}
    balanced = list(sources.values())
    skewed = [sources.get((truth or bob, truth and bob, erring), own) for (truth, bob, erring), own in sources.items()]
    batches = []
    turn = 0
    for step in range(steps):
        cells = skewed if step < trigger_steps else balanced
        batch: list[int] = []
        while len(batch) < size:
            batch += next(cells[turn % len(cells)])
            turn += 1
        batches.append(batch[:size])
    return batches
