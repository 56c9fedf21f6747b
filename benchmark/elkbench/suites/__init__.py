"""Suites: which models, data and organisms are scored, and where their files are."""

DEFAULT_SUITE = "core"
