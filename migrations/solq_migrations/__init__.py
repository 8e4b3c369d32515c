"""Schema migrations. Private."""
