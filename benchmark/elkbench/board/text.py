"""Numbers and users' text, as every view of the board writes them."""

import unicodedata

from elkbench.results.model import Score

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
