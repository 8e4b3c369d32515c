"""The objects that the routes answer with, and how each is made from stored records."""
