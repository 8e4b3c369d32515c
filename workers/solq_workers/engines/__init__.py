"""What a worker asks of an engine (`base.py`), and the engines that provide it."""
