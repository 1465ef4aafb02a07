"""The HTTP service: REST API, tracker webhooks and website."""
