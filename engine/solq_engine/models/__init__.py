"""The model families, each in a file that reads its config.json. Imports no torch."""
