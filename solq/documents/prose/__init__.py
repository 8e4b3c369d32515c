"""Readers of the formats that hold one document."""
