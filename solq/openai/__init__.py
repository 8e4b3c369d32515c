"""OpenAI's formats, to and from jobs. No I/O, so the routes and the batch chores share them."""
