"""Hints between processes: notifications for the APIs, and Celery's tickets for the workers."""
