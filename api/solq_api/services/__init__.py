"""What the routes call to do their work. `dependencies.py` makes one of each for a process."""
