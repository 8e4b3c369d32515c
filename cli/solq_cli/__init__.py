"""The `solq` command. Private: its flags are the public part."""

from solq import allocator

allocator.collect_rarely()  # This runs before the command's imports.
