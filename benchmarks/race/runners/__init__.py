"""Contenders that are libraries. Each runs in a process of its own, fed through `pipe`."""
