"""Checking recorded entries: rescoring their predictions, and rerunning their source."""
