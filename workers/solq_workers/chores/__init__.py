"""The kinds of work other than generation. `chore_runner.py` runs them."""
