"""Cells run side by side, but one holds a model at a time: a model fills the memory and the cores by itself."""

import threading

from elkbench.common.progress import stop_if_cancelled

_released = threading.Condition()
_holders: dict[int, threading.Thread] = {}  # by holder: the thread that loaded its model


def acquire(holder: object) -> None:
    if threading.current_thread() is threading.main_thread():  # as in a study, with no cell under way
        return
    with _released:
        while not _released.wait_for(_free, timeout=0.2):
            stop_if_cancelled()
        _holders[id(holder)] = threading.current_thread()


def release(holder: object) -> None:
    with _released:
        _holders.pop(id(holder), None)
        _released.notify_all()


def _free() -> bool:
    return all(thread is threading.current_thread() or not thread.is_alive() for thread in _holders.values())
