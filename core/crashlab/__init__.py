"""The domain model, report parsing, crash classification and storage that the worker, API and CLI share."""
