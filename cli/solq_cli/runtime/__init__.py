"""Starts the service's parts for a command, or connects it to a running service."""
