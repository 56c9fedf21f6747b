"""`elkbench.compare`: the paired difference of two results or entries."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from elkbench.board import pairing
from elkbench.board.lookup import find_pair
from elkbench.results.model import Result

if TYPE_CHECKING:
    import pandas as pd


def compare(
    a: Result | str,
    b: Result | str,
    *,
    suite: str | os.PathLike[str] | None = None,
    board: str | os.PathLike[str] | None = None,
) -> "pd.DataFrame":
    """The score of `a` less that of `b`, with a 95% interval from the same resamples of both.

    `a` and `b` are each a result of `elkbench.run`, or an entry's name: NAME, TRACK/NAME or SUITE/TRACK/NAME.
    Names are looked up among the entries of `suite` if it is given, first in the folder `board` and then on the usual
    board, which has the baselines.

    Returns a row for `overall`, then for each rung and task. The columns are the scores `a` and `b`, their difference
    as `value`, `low` and `high`, and `tied`: whether that interval includes zero.
    """
    import pandas as pd

    first, second = find_pair(a, b, Path(board) if board else None, os.fspath(suite) if suite else None)
    rows = [each.model_dump() for each in pairing.compare(first, second)]
    return pd.DataFrame(rows).set_index("name")[["a", "b", "value", "low", "high", "tied"]]
