"""`solq bench`: the workloads, and what it takes to time them over HTTP."""
