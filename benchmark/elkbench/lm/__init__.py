"""Quirky language models: their data, finetuning and activations."""
