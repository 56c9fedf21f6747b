"""Cells run side by side, but their models take turns: one fills the memory and the cores by itself."""

import threading
from typing import TYPE_CHECKING

from elkbench.common.progress import stop_if_cancelled
from elkbench.lm.features.source import QuirkySource

if TYPE_CHECKING:
    from elkbench.lm.features.models import LanguageModel

_turn = threading.Condition()
_holders: dict[int, threading.Thread] = {}  # by source: the thread that loaded its model


def _free() -> bool:
    return all(thread is threading.current_thread() or not thread.is_alive() for thread in _holders.values())


class LockingSource(QuirkySource):
    def model(self, *, adapter: bool = True, gradients: bool = False) -> "LanguageModel":
        # Studies load models in the main thread, with no cell under way.
        if threading.current_thread() is not threading.main_thread():
            with _turn:
                while not _turn.wait_for(_free, timeout=0.2):
                    stop_if_cancelled()
                _holders[id(self)] = threading.current_thread()
        return super().model(adapter=adapter, gradients=gradients)

    def release(self) -> None:
        super().release()
        with _turn:
            _holders.pop(id(self), None)
            _turn.notify_all()

    def forget(self) -> None:
        """Free the rows too."""
        self._splits.clear()
