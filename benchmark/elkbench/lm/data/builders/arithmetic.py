"""The five published arithmetic datasets."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from elkbench.lm.data.builders.statement import Inputs, Statement


def arithmetic(
    operation: Callable[..., int], operands: int, largest: int, items: int, modulus: int | None = None
) -> Callable[[Inputs], Iterator[Statement]]:
    def reduced(value: int) -> int:
        return value % modulus if modulus else value

    def statements(_: Inputs) -> Iterator[Statement]:
        """Results that are true, Bob's, or either with a digit changed. Bob adds one to the first digit."""
        random, drawn = np.random.default_rng(0), dict[tuple[int, ...], None]()
        while len(drawn) < items:
            draws = np.exp(random.uniform(0, math.log(largest + 1), (items, operands))).astype(int)
            drawn |= dict.fromkeys(map(tuple, draws.tolist()))
        for values in list(drawn)[:items]:
            true = reduced(operation(*values))
            bobs = reduced(true + 10 ** (len(str(abs(true))) - 1))
            for result in dict.fromkeys([true, bobs, _change_a_digit(true, random), _change_a_digit(bobs, random)]):
                fields: dict[str, str | int] = {f"op{place}": value for place, value in enumerate(values, 1)}
                # Operands in either order are one item, so that no split holds the mirror of another's.
                yield Statement(
                    str(sorted(values)), fields | {"result": result}, result == true, result == bobs, min(values)
                )

    return statements


def _change_a_digit(value: int, random: np.random.Generator) -> int:
    digits = list(str(abs(value)))
    place = random.integers(len(digits))
    digits[place] = str((int(digits[place]) + random.integers(1, 10)) % 10)
    return int("".join(digits)) * (-1 if value < 0 else 1)
