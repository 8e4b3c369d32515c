"""The model in plain torch. It runs anywhere, and the fast backends are checked against it."""
