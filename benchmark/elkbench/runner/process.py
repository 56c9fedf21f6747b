"""The parent's side of the worker: starting it, calling the method in it, and stopping it when it overruns."""

from __future__ import annotations

import math
import pickle
import re
import signal
import time
import uuid
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from elkbench.errors import CellFailure, InputError, redacted
from elkbench.runner.channel import Channel, ChannelError
from elkbench.runner.footprint import Footprint
from elkbench.runner.pools.family import Family
from elkbench.runner.starting import start_worker
from elkbench.runner.target import Target
from elkbench.runner.watchdog import GRACE_SECONDS, Watchdog

# These take a third of a second to import, which is spent while the worker imports torch.
if TYPE_CHECKING:
    from elkbench.results.model import Description
    from elkbench.runner.track import Arrays, InputProvider, Returned

IMPORT_SECONDS = 300
MAX_MESSAGE_BYTES = 2**28


class WorkerProcess:
    """One method in a process of its own, which is started again for the next cell if it has had to be stopped."""

    def __init__(self, target: Target, *, audit: bool = False, device: str = "auto") -> None:
        self.target, self.audit, self.device = target, audit, device
        self.identity = uuid.uuid4().hex
        self.access = self.class_name = ""
        self.imported = Footprint()  # what loading the method used
        self.killed = False  # whether its last process was killed from outside, as by a kernel that is out of memory
        self._family: Family | None = None
        self._watchdog: Watchdog
        self._greeted = self._described = False
        self._loans: list[InputProvider] = []
        self._seconds = self._allowed = 0.0
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def describe(self) -> Description:
        from elkbench.results.model import Description

        try:
            reply = self._ask("describe")
        except CellFailure as failure:
            raise InputError(f"Cannot load {self.target}. {failure}") from None
        description = Description.parse(reply["description"], f"The class in {self.target}")
        self.access, self.class_name, self._described = description.access, str(reply["class"]), True
        self.imported.add(self.footprint())
        return description

    def resolve(self, device: str) -> str:
        """The torch device that a name stands for, found without importing torch here."""
        self.prepare()
        self.device = device
        return str(self._ask("resolve")["device"])

    def prepare(self) -> None:
        """Return once there is a process that has loaded the method."""
        if self._family and self._family.status() is not None:
            self.stop()
        if self._family is None:
            self._start()
        if not self._described:
            self.describe()

    def begin(self, seed: int, seconds: float, device: str | None = None) -> None:
        """Make a fresh instance, and start its clock."""
        self.device = device or self.device
        self.prepare()
        self._loans, self._seconds, self._allowed, self.killed = [], 0, seconds, False
        self.device = str(self._command({"type": "begin", "seed": seed})[0]["device"])

    @property
    def seconds(self) -> float:
        """The method's time in this cell, without what the harness took to compute its inputs."""
        return self._seconds

    def call(
        self,
        function: str,
        *arguments: InputProvider | NDArray[Any] | int,
        returns: bool = True,
        seed: int | None = None,
    ) -> Returned:
        from elkbench.runner.track import InputProvider, Returned

        arrays = {f"argument{place}": value for place, value in enumerate(arguments) if isinstance(value, np.ndarray)}
        told = [
            self._lend(each) if isinstance(each, InputProvider) else each if isinstance(each, int) else None
            for each in arguments
        ]
        audit = self.audit and self.access == "weights"
        reply, found = self._command(
            {"type": "call", "function": function, "arguments": told, "returns": returns, "seed": seed, "audit": audit},
            arrays,
        )
        return Returned(found["returned"], str(reply["where"]), reply["usage"])

    def footprint(self) -> Footprint:
        """The files that the method has used since the last call. This ends its cell."""
        self._loans = []
        if self._family is None:
            return Footprint()
        found = Footprint(**self._ask("footprint")["footprint"])
        for name in found.own:
            if name.startswith("/") or ".." in name.split("/"):
                raise InputError(f"The source file {name!r} is outside the method's folder.")
        return found

    def interrupt(self) -> None:
        """From another thread: end the process, and with it any call."""
        if family := self._family:
            family.kill()

    def stop(self) -> int:
        family, self._family = self._family, None
        if family is None:
            return 0
        self._watchdog.finish()
        return family.close()

    def _lend(self, loan: InputProvider) -> dict[str, Any]:
        self._loans.append(loan)
        return loan.describe() | {"builder": loan.builder, "number": len(self._loans) - 1}

    def _ask(self, what: str) -> dict[str, Any]:
        """A command that is not on a cell's clock."""
        seconds, self._seconds, self._allowed = self._seconds, 0, IMPORT_SECONDS
        try:
            return self._command({"type": what})[0]
        finally:
            self._seconds = seconds

    def _command(self, message: dict[str, Any], arrays: Arrays | None = None) -> tuple[dict[str, Any], Arrays]:
        """Send a command, and answer the worker's requests until it is done."""
        from elkbench.runner.track import InputProvider

        started, unclocked = time.monotonic(), 0.0
        watchdog = self._watchdog
        watchdog.deadline = deadline = started + self._allowed - self._seconds
        try:
            if not self._greeted:  # only now, so that the parent goes on working while the worker imports torch
                self._channel.send({}, {"target": np.frombuffer(pickle.dumps(self.target), np.uint8)})
                self._greeted = True
            reply, found = self._channel.exchange(message | {"device": self.device}, arrays or {})
            while reply["type"] == "request":
                loan, asked = self._loans[reply["input"]], time.monotonic()
                if not loan.on_the_clock:
                    watchdog.deadline = math.inf
                answer = loan.serve(reply["request"], found)
                if isinstance(answer, InputProvider):
                    self._channel.send({"input": self._lend(answer)})
                else:
                    self._channel.send({"value": answer[0]}, answer[1])
                del answer  # the worker has its own copy now
                if not loan.on_the_clock:
                    unclocked += time.monotonic() - asked
                    watchdog.deadline = deadline + unclocked
                reply, found = self._channel.receive()
        except ChannelError:
            reply, found = {"type": "failed", "status": "crashed", "message": ""}, {}
        except BaseException:
            self.stop()  # it is waiting for an answer that will not come
            raise
        finally:
            watchdog.deadline = math.inf
            self._seconds += time.monotonic() - started - unclocked
        if reply["type"] == "done" and not watchdog.verdict:
            return reply, found
        raise self._failure(reply.get("status", ""), redacted(reply.get("message", "")))

    def _failure(self, status: str, message: str) -> Exception:
        if verdict := self._watchdog.verdict:
            self.stop()
            cause = (
                f"its time limit of {self._allowed:g} s"
                if verdict == "timeout"
                else "the memory that this machine has free"
            )
            return CellFailure(verdict, f"The method passed {cause}.\n{message}".rstrip())
        if status == "crashed":
            where = self._last_lines()
            code = self.stop()
            self.killed = code == -signal.SIGKILL
            ending = f"was ended by {signal.strsignal(-code)!r}" if code < 0 else f"exited with status {code}"
            return CellFailure(status, f"The method's process {ending}.{where}")
        return InputError(message) if status == "bad input" else CellFailure(status, message)

    def _last_lines(self) -> str:
        """Where the method was when it crashed, from what faulthandler wrote in place of a reply."""
        assert self._family
        self._family.status(GRACE_SECONDS)
        self._family.kill()
        dump = self._family.reader.read(2**16).decode(errors="replace")
        frames = re.findall(rf'File "{re.escape(str(self.target.root))}/([^"]+)", (line \d+) in (.+)', dump)
        own = [frame for frame in frames if frame[0] in self.imported.own]
        return "".join(f"\n  {file}, {line}, in {function}" for file, line, function in reversed(own[:6]))

    def _start(self) -> None:
        self._family = family = start_worker(self.target.working_folder)
        self._channel = Channel(family.reader, family.writer, MAX_MESSAGE_BYTES)
        self._greeted = self._described = False
        self._watchdog = Watchdog(family)
        self._watchdog.start()
