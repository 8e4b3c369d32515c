"""The HTTP service. Private: its routes are the public part."""
