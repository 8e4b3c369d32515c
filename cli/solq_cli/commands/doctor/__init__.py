"""`solq doctor`: one file of checks for each part of the service."""
