"""solq against its peers, side by side. Run `python -m benchmarks.race --help`."""
