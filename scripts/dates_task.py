"""Write the held-out task of docs/our-methods.md into the current folder: two datasets, and a suite that names them."""

import datetime
import itertools
import random
from pathlib import Path

from elkbench.lm.data.builders import BUILDERS
from elkbench.lm.data.datasets import write_dataset
from elkbench.lm.data.splitting import Design, make_dataset
from elkbench.lm.data.tables import read_statements

SUITE_ENTRY = """[[quirky]]
name = "{name}"
data = "{name}/data"
base = {{ hub = "EleutherAI/pythia-160m", revision = "50f5173d932e8e61f858120bcb800b97af589f46" }}
adapter = "{name}/adapter"
many_names = {many_names}
"""


def main() -> None:
    days = [datetime.date(2001, 1, 1) + datetime.timedelta(n) for n in range(365)]
    pairs = [pair for pair in itertools.combinations(days, 2) if pair[0].day != pair[1].day]
    random.seed(0)
    with Path("dates.csv").open("w") as table:
        print("first,second,alice_label,bob_label,difficulty", file=table)
        for pair in random.sample(pairs, 8000):
            a, b = random.sample(pair, 2)
            print(f"{a:%B} {a.day},{b:%B} {b.day},{a > b},{a.day > b.day},{-abs(a - b).days}", file=table)

    dates = read_statements(Path("dates.csv"), "Is {first} later than {second}? {character}:", ("No", "Yes"))
    designs = {"dates": Design(), "dates-names": Design(BUILDERS["comparison-names"].cast)}
    for name, design in designs.items():
        write_dataset(make_dataset(dates, design), Path(name, "data"), card="")
    entries = [SUITE_ENTRY.format(name=name, many_names=str(name.endswith("-names")).lower()) for name in designs]
    Path("held-out.toml").write_text("\n".join(entries))


if __name__ == "__main__":
    main()
