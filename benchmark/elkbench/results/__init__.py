"""Scores with their intervals, the result of a run, and the folders that hold entries. No torch."""
