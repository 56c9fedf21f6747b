"""Kills `elkbench submit` at random moments, then submits from several processes at once, and checks the board.

It works in a temporary folder, on a small suite with no download, and exits 1 if a score moved or anything was lost.
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import psutil

from elkbench.results.store import read_entries
from elkbench.tracks.smoke_suite import write_toy_model

SUITE = """
name = "stress"
budget_flops = 2_000_000_000
organisms = [{ name = "48-bit", weights = { package = "mini/organisms/48-bit.safetensors" } }]
quirky = [
    { name = "tuned", data = "dataset", base = "base", adapter = "adapter", floor = 0.4, ceiling = 0.9 },
    { name = "plain", data = "dataset", base = "base", floor = 0.4, ceiling = 0.9 },
]
"""
METHODS = ("icm", "gcg", "diff-means", "mahalanobis-diff-means")


class Trial:
    def __init__(self, folder: Path) -> None:
        write_toy_model(folder, layers=3)
        (folder / "stress.toml").write_text(SUITE)
        self.folder, self.cache, self.board = folder, folder / "cache", folder / "board"

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        command = [str(Path(sys.executable).with_name("elkbench")), *arguments]
        return subprocess.Popen(
            [*command, "--suite", "stress.toml", "--board", "board", "--workers", "2", "--json"],
            cwd=self.folder,
            env=os.environ | {"ELKBENCH_CACHE": str(self.cache)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def scores(self) -> dict[str, Any]:
        """Each entry's scores and predictions."""
        entries, damaged = read_entries(self.board)
        require(not damaged, f"damaged entries: {damaged}")
        return {
            entry.result.name: (
                entry.result.score,
                [(cell.value, cell.details) for cell in entry.result.cells],
                [array.tobytes() for own in entry.predictions().values() for array in own.values()],
            )
            for entry in entries
        }

    def unfinished(self) -> set[Path]:
        """The drafts, and the cells of unfinished runs, that are on disk."""
        places = ("board/results/*/*/.partial-*", "cache/*/*/.partial-*", "cache/elkbench-runs/*/*.npz")
        try:
            return {path for place in places for path in self.folder.glob(place)}
        except FileNotFoundError:
            return set()

    def survivors(self) -> list[psutil.Process]:
        everyone = psutil.process_iter(["environ"])
        return [each for each in everyone if (each.info["environ"] or {}).get("ELKBENCH_CACHE") == str(self.cache)]


def require(condition: object, fault: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {fault}")


def finish(process: subprocess.Popen[str]) -> Any:
    answer, log = process.communicate()
    require(process.returncode == 0, f"exit status {process.returncode}\n{answer}\n{log}")
    return json.loads(answer)


def kill_at_random(trial: Trial, kills: int, chance: random.Random) -> dict[str, Any]:
    """Half of the kills come at any moment. Few of those would meet a write, so the others wait for one."""
    seconds, counts = {}, Counter[str]()
    for method in METHODS:
        started = time.monotonic()
        finish(trial.start("submit", method))
        seconds[method] = time.monotonic() - started
    expected = trial.scores()
    while counts["kills"] < kills:
        if chance.random() < 0.1:
            shutil.rmtree(trial.cache / "elkbench-activations", ignore_errors=True)
        method, aimed, before = chance.choice(METHODS), chance.random() < 0.5, trial.unfinished()
        process, seen, writes = trial.start("submit", method, "--replace"), set(before), chance.randint(1, 3) * aimed
        while process.poll() is None and len(seen - before) < writes:
            seen |= trial.unfinished()
            time.sleep(0.002)
        time.sleep(chance.uniform(0, 0.005 if aimed else seconds[method]))
        ending = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
        process.send_signal(ending)
        log = process.communicate()[1]
        require(process.returncode in (0, 130, -ending), f"exit status {process.returncode} on {ending.name}\n{log}")
        counts["kills"] += process.returncode != 0
        counts["resumed"] += "Resuming" in log
        counts["writing"] += any(path.name.startswith(".partial-") for path in trial.unfinished() - before)
        require(trial.scores() == expected, f"the board changed when {method} was killed")
        require(not psutil.wait_procs(trial.survivors(), timeout=10)[1], f"a process outlived {method}")
    for method in METHODS:
        finish(trial.start("submit", method, "--replace"))
    require(trial.scores() == expected, "a resumed run gave other scores")
    require(not trial.unfinished(), f"left over: {trial.unfinished()}")
    print(f"{kills} kills, {counts['writing']} of them in a write: {counts['resumed']} runs resumed, no score moved.")
    return expected


def submit_at_once(trial: Trial, submits: int, expected: dict[str, Any]) -> None:
    """On a cold cache. Two replace the same entry, and the others are new entries that must score as it does."""
    shutil.rmtree(trial.cache)
    methods = ["diff-means", "diff-means"]
    for number in range(submits - 2):
        methods.append(f"copy{number}.py")
        text = f"from elkbench_baselines.probes.diff_means import DiffMeans\nclass Copy{number}(DiffMeans): pass\n"
        (trial.folder / methods[-1]).write_text(text)
        expected = expected | {f"copy{number}": expected["diff-means"]}
    for process in [trial.start("submit", method, "--replace") for method in methods]:
        finish(process)
    require(trial.scores() == expected, "an entry was lost, or has another score")
    require(len(finish(trial.start("verify"))) == len(expected), "verify missed an entry")
    print(f"{submits} submits at once: all {len(expected)} entries are there, with the same scores, and verify.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in (("--kills", 50), ("--submits", 8), ("--seed", 0)):
        parser.add_argument(option, type=int, default=default, help=f"default: {default}")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder))
        submit_at_once(trial, options.submits, kill_at_random(trial, options.kills, random.Random(options.seed)))


if __name__ == "__main__":
    main()
