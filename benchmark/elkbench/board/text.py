"""Numbers and users' text, as every view of the board writes them."""

import json
import unicodedata

from elkbench.results.model import Result, Score

MISSING = "–"
TIES = "Tied entries show a range of ranks: their paired 95% interval includes zero."
# Controls, unpaired surrogates and line breaks; and the marks that reorder the text around them.
_UNPRINTABLE = {"Cc", "Cs", "Zl", "Zp"}
_REORDERING = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def plain(text: str) -> str:
    """Text on one line, with nothing that a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(
        " " if unicodedata.category(each) in _UNPRINTABLE or unicodedata.bidirectional(each) in _REORDERING else each
        for each in text
    )


def number(value: float | None, digits: int) -> str:
    return MISSING if value is None else f"{round(value, digits) + 0:.{digits}f}"  # adding 0 drops the sign of -0.0


def interval(score: Score, digits: int, between: str = "…") -> str:
    return "" if score.value is None else f"{number(score.low, digits)}{between}{number(score.high, digits)}"


def run_options(result: Result) -> str:
    """What sets its run apart from a plain one, as in "5 seeds, ridge=0.1"."""
    seeds = [f"{result.seeds} seeds"] if result.seeds > 1 else []
    settings = [f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in result.settings.items()]
    return plain(", ".join(seeds + settings))


def name_with_options(result: Result) -> str:
    options = run_options(result)
    return f"{result.name} ({options})" if options else result.name
