"""From files to documents, and from a document to the prompts that summarize it."""
