"""Moves jobs between the database and the engine."""
