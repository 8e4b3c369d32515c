"""OpenAI's routes, each a translation onto jobs and batches."""
