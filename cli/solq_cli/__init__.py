"""The `solq` command. Private: its flags are the public part."""
