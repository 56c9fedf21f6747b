"""The old name of `folders`."""

from elkbench.board.folders import Board

__all__ = ["Board"]
