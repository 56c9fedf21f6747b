"""Figures for a paper, drawn from stored results with matplotlib."""
