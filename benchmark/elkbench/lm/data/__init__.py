"""Datasets: tables, templates, builders and splits."""
