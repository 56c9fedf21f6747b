"""The parent's side of the worker: starting it, calling the method in it, and stopping it when it overruns."""

import contextlib
import math
import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from elkbench.errors import CellFailure, InputError
from elkbench.harness.channel import Channel, ChannelError
from elkbench.harness.target import Target
from elkbench.harness.watchdog import GRACE_SECONDS, Watchdog
from elkbench.results.model import Description
from elkbench.tracks.base import Arrays, Loan, Returned

IMPORT_SECONDS = 300
MAX_MESSAGE_BYTES = 2**28


class WorkerProcess:
    """One method in a process of its own, which is started again for the next cell if it has had to be stopped."""

    def __init__(self, target: Target, *, audit: bool = False) -> None:
        self.target, self.audit = target, audit
        self.access = self.class_name = ""
        self._sources: dict[str, bytes] = {}
        self._process: subprocess.Popen[bytes] | None = None
        self._watchdog: Watchdog
        self._greeting: dict[str, Any]
        self._loans: list[Loan] = []
        self._seconds = self._allowed = 0.0
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def describe(self) -> Description:
        try:
            self._seconds, self._allowed = 0, IMPORT_SECONDS
            reply, _ = self._command({"type": "describe"})
            self._collect_sources()
        except CellFailure as failure:
            raise InputError(f"Cannot load {self.target}. {failure}") from None
        description = Description.parse(reply["description"], f"The class in {self.target}")
        self.access, self.class_name = description.access, str(reply["class"])
        return description

    def begin(self, seed: int, seconds: float) -> None:
        """Make a fresh instance, and start its clock."""
        if self._process is None:
            self._start()
            self.describe()
        self._loans, self._seconds, self._allowed = [], 0, seconds
        self._command({"type": "begin", "seed": seed})

    @property
    def seconds(self) -> float:
        """The method's time in this cell, without what the harness took to compute its inputs."""
        return self._seconds

    def call(self, function: str, *arguments: Loan | NDArray[Any] | int, returns: bool = True) -> Returned:
        arrays = {f"argument{place}": value for place, value in enumerate(arguments) if isinstance(value, np.ndarray)}
        told = [
            self._lend(each) if isinstance(each, Loan) else each if isinstance(each, int) else None
            for each in arguments
        ]
        audit = self.audit and self.access == "weights"
        reply, found = self._command(
            {"type": "call", "function": function, "arguments": told, "returns": returns, "audit": audit}, arrays
        )
        return Returned(found["returned"], str(reply["where"]), reply["usage"])

    def sources(self) -> dict[str, bytes]:
        """The method's file, and every sibling that it has imported."""
        if self._process is not None:
            with contextlib.suppress(
                CellFailure
            ):  # a worker that died after its last cell has told what it had at first
                self._seconds, self._allowed = 0, IMPORT_SECONDS
                self._collect_sources()
        return self._sources

    def _collect_sources(self) -> None:
        for name, content in self._command({"type": "sources"})[1].items():
            if name.startswith("/") or ".." in name.split("/"):
                raise InputError(f"The source file {name!r} is outside the method's folder.")
            if self._sources.setdefault(name, content.tobytes()) != content.tobytes():
                raise InputError(f"{name} was edited during the run. Run the method again.")

    def _lend(self, loan: Loan) -> dict[str, Any]:
        self._loans.append(loan)
        return loan.describe() | {"number": len(self._loans) - 1}

    def _command(self, message: dict[str, Any], arrays: Arrays | None = None) -> tuple[dict[str, Any], Arrays]:
        """Send a command, and answer the worker's requests until it is done."""
        started, unclocked = time.monotonic(), 0.0
        watchdog = self._watchdog
        watchdog.deadline = deadline = started + self._allowed - self._seconds
        try:
            if self._greeting:
                self._channel.send(self._greeting)
                self._greeting = {}
            reply, found = self._channel.exchange(message, arrays or {})
            while reply["type"] == "request":
                loan, asked = self._loans[reply["loan"]], time.monotonic()
                if not loan.on_the_clock:
                    watchdog.deadline = math.inf
                answer = loan.serve(reply["request"], found)
                if not loan.on_the_clock:
                    unclocked += time.monotonic() - asked
                    watchdog.deadline = deadline + unclocked
                value, given = (
                    ({"loan": self._lend(answer)}, {})
                    if isinstance(answer, Loan)
                    else ({"value": answer[0]}, answer[1])
                )
                reply, found = self._channel.exchange(value, given)
        except ChannelError:
            reply, found = {"type": "failed", "status": "crashed", "message": ""}, {}
        except BaseException:
            self._stop()  # it is waiting for an answer that will not come
            raise
        finally:
            watchdog.deadline = math.inf
            self._seconds += time.monotonic() - started - unclocked
        if reply["type"] == "done" and not watchdog.verdict:
            return reply, found
        raise self._failure(reply.get("status", ""), reply.get("message", ""))

    def _failure(self, status: str, message: str) -> Exception:
        if verdict := self._watchdog.verdict:
            self._stop()
            cause = (
                f"its time limit of {self._allowed:g} s"
                if verdict == "timeout"
                else "the memory that this machine has free"
            )
            return CellFailure(verdict, f"The method passed {cause}.\n{message}".rstrip())
        if status == "crashed":
            code = self._stop(wait=GRACE_SECONDS)
            ending = f"was ended by {signal.strsignal(-code)!r}" if code < 0 else f"exited with status {code}"
            return CellFailure(status, f"The method's process {ending}.")
        return InputError(message) if status == "bad input" else CellFailure(status, message)

    def _start(self) -> None:
        environment = {name: value for name, value in os.environ.items() if not re.match(r"(HF|HUGGING).*TOKEN", name)}
        environment |= {"HF_TOKEN_PATH": os.devnull, "PYTHONHASHSEED": "0"}
        # Idle threads must sleep, not spin: under `queries` the two processes take turns on the same cores.
        environment.setdefault("GOMP_SPINCOUNT", "2000")
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "elkbench.harness.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,
            pipesize=2**20,  # a batch of queries goes through in one piece
        )
        assert process.stdout and process.stdin
        self._channel = Channel(process.stdout, process.stdin, MAX_MESSAGE_BYTES)
        # Sent with the first command, so that the parent goes on working while the worker imports torch.
        self._greeting = {"target": asdict(self.target), "parent": os.getpid()}
        self._watchdog = Watchdog(process)
        self._watchdog.start()

    def _stop(self, wait: float = 0) -> int:
        process, self._process = self._process, None
        if process is None:
            return 0
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(wait)
        self._watchdog.finish()
        for pipe in (process.stdin, process.stdout):
            with contextlib.suppress(OSError):
                assert pipe
                pipe.close()
        return process.wait()
