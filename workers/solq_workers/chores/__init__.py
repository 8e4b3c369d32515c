"""The kinds of work other than generation. `runner.py` runs them."""
