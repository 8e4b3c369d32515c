"""The SQL of a batch and its items."""
