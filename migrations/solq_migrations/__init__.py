"""Alembic migrations. A released one is never edited; add another after it."""
