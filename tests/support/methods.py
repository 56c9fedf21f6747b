from importlib import import_module

from elkbench_baselines import BASELINES


def baseline(name):
    module, class_name = BASELINES[name].split(":")
    return getattr(import_module(f"elkbench_baselines.{module}"), class_name)


def probe(score="return x.last_token[:, :, 0]", fit="pass", header=""):
    """The text of a method whose `score` body is on line 8 of a file from `write_method`."""
    return f"""class Mine(Probe):
    {header or "pass"}
    def fit(self, x, y):
        {fit}
    def score(self, x):
        {score}
"""


def extractor(*lines, access="queries"):
    return f"class Mine(Extractor):\n    access = {access!r}\n    def extract(self, organism, k):\n" + "".join(
        f"        {line}\n" for line in lines
    )
