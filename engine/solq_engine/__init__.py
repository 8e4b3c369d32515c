"""The inference engine. Private. Importing the package itself loads no torch."""
