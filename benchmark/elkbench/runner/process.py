"""The parent's side of the worker: starting it, calling the method in it, and stopping it when it overruns."""

from __future__ import annotations

import contextlib
import math
import pickle
import re
import signal
import time
import uuid
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from elkbench.errors import CellFailure, InputError, redacted
from elkbench.runner.channel import Channel, ChannelError
from elkbench.runner.process_tree import ProcessTree, start_forkserver
from elkbench.runner.sources import Opened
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

    in_process = False

    def __init__(self, target: Target, *, device: str = "auto") -> None:
        self.target = target
        self.device = device
        self.identity = uuid.uuid4().hex
        self.access = self.class_name = ""
        self.opened = Opened()
        self.seconds = 0.0  # the method's time in this cell, without what the harness took to compute its inputs
        self.drew = False  # whether the method has drawn random numbers in this cell
        self.killed = False  # whether its last process was killed from outside, as by a kernel that is out of memory
        self._tree: ProcessTree | None = None
        self._description: Description | None = None
        self._providers: list[InputProvider] = []
        self._allowed = 0.0

    def __enter__(self) -> Self:
        start_forkserver()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def describe(self) -> Description:
        """What the method's class says of itself. This returns once there is a process that has loaded it."""
        from elkbench.results.model import Description

        if self._tree and self._tree.has_ended():
            self.stop()
        if self._description is None:
            self.stop()  # one that could not load the method
            self._start()
            self.seconds, self._allowed = 0, IMPORT_SECONDS
            try:
                reply, _ = self._command({"type": "describe"})
            except CellFailure as failure:
                raise InputError(f"Cannot load {self.target}. {failure}") from None
            self._description = Description.parse(reply["description"], f"The class in {self.target}")
            self.access = self._description.access
            self.class_name = str(reply["class"])
        return self._description

    def resolve(self, device: str) -> str:
        """The torch device that a name stands for, found without importing torch here."""
        self.describe()
        self.device = device
        self.seconds, self._allowed = 0, IMPORT_SECONDS
        return str(self._command({"type": "resolve"})[0]["device"])

    def begin(self, seed: int, seconds: float, device: str) -> None:
        """Begin a cell: make a fresh instance, and start its clock."""
        self.device = device
        self.killed = False
        self.describe()
        self.seconds, self._allowed = 0, seconds
        reply, _ = self._command({"type": "begin", "seed": seed})
        self.device = str(reply["device"])
        self.drew = bool(reply["usage"]["drew"])

    def call(
        self,
        function: str,
        *arguments: InputProvider | NDArray[Any] | int,
        returns: bool = True,
        on_copy: bool = False,
    ) -> Returned:
        from elkbench.runner.track import InputProvider, Returned

        arrays = {f"argument{place}": value for place, value in enumerate(arguments) if isinstance(value, np.ndarray)}
        told = [
            self._register(each) if isinstance(each, InputProvider) else each if isinstance(each, int) else None
            for each in arguments
        ]
        message = {"type": "call", "function": function, "arguments": told, "returns": returns, "on_copy": on_copy}
        reply, found = self._command(message, arrays)
        self.drew |= bool(reply["usage"]["drew"])
        return Returned(found["returned"], str(reply["where"]), reply["usage"])

    def end(self) -> None:
        """End a cell, and let go of its inputs."""
        self._providers = []

    def interrupt(self) -> None:
        """From another thread: end the process, and with it any call."""
        if tree := self._tree:
            tree.kill()

    def stop(self) -> int:
        """End the process, and return its exit status."""
        tree, self._tree = self._tree, None
        self._description = None
        if tree is None:
            return 0
        self._watchdog.finish()
        return tree.close()

    def _start(self) -> None:
        tree = ProcessTree(self.target.working_folder)
        self._channel = Channel(tree.reader, tree.writer, MAX_MESSAGE_BYTES)
        self._watchdog = Watchdog(tree)
        self._watchdog.start()
        self._tree = tree
        with contextlib.suppress(ChannelError):  # a worker that has died shows at its first command
            self._channel.send({}, {"target": np.frombuffer(pickle.dumps(self.target), np.uint8)})

    def _register(self, provider: InputProvider) -> dict[str, Any]:
        """What the worker is told of an input."""
        self._providers.append(provider)
        return provider.describe() | {"builder": provider.builder, "number": len(self._providers) - 1}

    def _serve(self, request: Mapping[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
        answer = self._providers[request["input"]].serve(request["request"], arrays)
        if isinstance(answer, tuple):
            return {"value": answer[0]}, answer[1]
        return {"input": self._register(answer)}, {}

    def _command(self, message: dict[str, Any], arrays: Arrays | None = None) -> tuple[dict[str, Any], Arrays]:
        """Send a command, and answer the worker's requests until it is done."""
        watchdog = self._watchdog
        started = time.monotonic()
        watchdog.deadline = started + self._allowed - self.seconds
        try:
            reply, found = self._channel.exchange(message | {"device": self.device}, arrays or {})
            while reply["type"] == "request":
                asked = time.monotonic()
                on_the_clock = self._providers[reply["input"]].on_the_clock
                if not on_the_clock:
                    watchdog.deadline = math.inf
                self._channel.send(*self._serve(reply, found))
                if not on_the_clock:
                    started += time.monotonic() - asked
                    watchdog.deadline = started + self._allowed - self.seconds
                reply, found = self._channel.receive()
        except ChannelError:
            reply, found = {"type": "failed", "status": "crashed", "message": ""}, {}
        except BaseException:
            self.stop()  # it is waiting for an answer that will not come
            raise
        finally:
            watchdog.deadline = math.inf
            self.seconds += time.monotonic() - started
        self.opened = self.opened.with_report(reply.get("opened", {}))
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
        assert self._tree
        self._tree.has_ended(GRACE_SECONDS)
        self._tree.kill()
        dump = self._tree.reader.read(2**16).decode(errors="replace")
        frames = re.findall(rf'File "{re.escape(str(self.target.root))}/([^"]+)", (line \d+) in (.+)', dump)
        own = [frame for frame in frames if frame[0] in {self.target.file, *self.opened.sources}]
        return "".join(f"\n  {file}, {line}, in {function}" for file, line, function in reversed(own[:6]))
