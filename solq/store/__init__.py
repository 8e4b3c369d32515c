"""All SQL. Each function takes a transaction from `Database.read` or `Database.write`.

To keep PostgreSQL free of deadlocks, a transaction locks rows in this order: batches, jobs, items,
chores, counters. It locks the rows of one table in the order of their ids.
"""
