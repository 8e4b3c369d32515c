"""A job's request, states, stored records and turn in the queue. No I/O."""
