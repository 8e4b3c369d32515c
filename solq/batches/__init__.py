"""Kinds of batch, their stored records and their estimated time left. No I/O."""
