"""A batch's kinds, stored records and time left. No I/O."""
