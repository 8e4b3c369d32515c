"""The SQL of a job, in the order of its life: submissions, claims, leases, finish."""
