"""The `elkbench` command. Each command imports torch only once it runs, and only if it needs it."""

import sys

from elkbench.common.allocator import keep_freed_memory
from elkbench.errors import CellFailure, InputError


def main() -> None:
    keep_freed_memory()
    if sys.argv[1:2] in (["run"], ["submit"], ["check"]):
        from elkbench.runner.process_tree import start_forkserver

        start_forkserver()
    from elkbench.cli.commands import app
    from elkbench.common.progress import stderr

    try:
        app()
    except (InputError, CellFailure, OSError) as error:
        stderr.print(f"Error: {error}")
        sys.exit(2)
