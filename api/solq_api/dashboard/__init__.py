"""The dashboard and the API reference: static files that use only the public API."""
