"""The website: server-rendered pages over the same `Service` as the REST API."""
