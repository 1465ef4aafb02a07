"""The worker of a shared service. It claims runs from the database when Celery notifies it."""
