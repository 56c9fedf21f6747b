"""Finetuning a quirky model."""
