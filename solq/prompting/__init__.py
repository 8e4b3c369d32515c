"""From a request to what a model reads: its prompt, and the grammar of its answer."""
