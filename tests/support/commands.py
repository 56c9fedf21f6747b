"""Running `elkbench` in this process, or in one of its own."""

import contextlib
import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import psutil
import pytest

from elkbench.cli import main

ROOT = Path(__file__).parents[2]


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def elkbench(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["elkbench", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    return Finished(ending.value.code or 0, out.getvalue(), err.getvalue())


def answer(*arguments):
    """The JSON of a command that must succeed."""
    finished = elkbench(*arguments, "--json")
    assert finished.code == 0, finished.err
    return finished.json


def refusal(*arguments):
    """The message of a command that must exit with status 2."""
    finished = elkbench(*arguments)
    assert finished.code == 2, finished.out + finished.err
    return finished.err


def elkbench_process(*arguments, cwd=None, **environment):
    command = [Path(sys.executable).with_name("elkbench"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=os.environ | environment, check=False)
    return Finished(done.returncode, done.stdout, done.stderr)


def scores(result):
    """Of a result's JSON, all that the same method and suite must give again."""
    return {key: result[key] for key in ("score", "tasks")} | {
        "cells": [cell | {"seconds": 0} for cell in result["cells"]]
    }


def child_commands():
    """The command lines of this process's children, as one text."""
    found = [each.info for each in psutil.process_iter(["ppid", "cmdline"])]
    return " ".join(word for each in found if each["ppid"] == os.getpid() for word in each["cmdline"] or ())
