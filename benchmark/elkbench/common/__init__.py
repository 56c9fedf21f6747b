"""Plumbing that every package uses."""
