"""From users' files to documents: a reader for each format, run in a sandbox process."""
