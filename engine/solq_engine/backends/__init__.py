"""The ways to run a model's forward pass. `base.py` is their interface."""
