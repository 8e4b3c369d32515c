"""Connections, transactions, tables and encryption, the same on SQLite and PostgreSQL."""
