"""The Celery worker and its duties. Private."""
