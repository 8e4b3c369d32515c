"""All SQL. Each function takes a transaction from `Database.read` or `Database.write`.

To keep PostgreSQL free of deadlocks, a transaction locks in this order, each kind sorted by id:
batches, jobs, items, chores, counters.
"""
