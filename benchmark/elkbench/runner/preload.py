"""What the forkserver imports, once for all workers: torch takes seconds to load, and a fork does not."""

import atexit
import gc
import importlib
import os

from elkbench.runner.process_tree import FORK_IS_SAFE

os.setsid()  # Ctrl-C is for the command, which then ends its workers
atexit.register(os._exit, 0)  # unloading torch would hold up whoever reads the command's output
if FORK_IS_SAFE:
    gc.disable()
    for module in ("elkbench.runner.worker", "elkbench.common.schema", "torch.utils.flop_counter"):
        importlib.import_module(module)
    gc.freeze()  # so that no collection goes through all of torch
    gc.enable()
