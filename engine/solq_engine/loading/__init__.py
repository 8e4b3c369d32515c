"""Reads a model's files: its config, tokenizer and weights."""
