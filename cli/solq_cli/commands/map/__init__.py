"""`solq map`."""
