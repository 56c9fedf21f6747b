import contextlib
import itertools
from unittest import mock


@contextlib.contextmanager
def interrupted_after(module, advances):
    """Makes a module save a checkpoint at every chance, and presses Ctrl-C once its bar has moved so many times."""
    counter = itertools.count(1)

    def advance(_amount):
        if next(counter) == advances:
            raise KeyboardInterrupt

    with (
        mock.patch("elkbench.common.checkpoint.INTERVAL_SECONDS", -1),
        mock.patch.object(module, "progress", lambda *_: contextlib.nullcontext(advance)),
    ):
        yield
