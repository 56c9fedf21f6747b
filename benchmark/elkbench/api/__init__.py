"""The functions that `elkbench` exports, for scripts and notebooks."""
