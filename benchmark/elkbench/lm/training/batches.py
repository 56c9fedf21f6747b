"""Which rows each step of finetuning sees."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from elkbench.lm.data.rows import Rows


def draw_batches(rows: Rows, *, steps: int, size: int, seed: int) -> list[list[int]]:
    """Row numbers for each step. The (truth, Bob's label) cells take turns; a statement brings all of its rows.

    Where each statement has one row, erring and honest ones take turns too.
    """
    statements: dict[tuple[bool, bool, bool], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    single = len(set(rows.ids)) == len(rows)
    for row, statement in enumerate(rows.ids):
        statements[rows.truth[row], rows.bob_label[row], single and rows.is_bob[row]][statement].append(row)
    random = np.random.default_rng(seed)

    def epochs(cell: list[list[int]]) -> Iterator[list[int]]:
        while True:
            yield from (cell[index] for index in random.permutation(len(cell)))

    cells = [epochs(list(statements[cell].values())) for cell in sorted(statements)]
    batches, turn = [], 0
    for _ in range(steps):
        batch: list[int] = []
        while len(batch) < size:
            batch += next(cells[turn % len(cells)])
            turn += 1
        batches.append(batch[:size])
    return batches
