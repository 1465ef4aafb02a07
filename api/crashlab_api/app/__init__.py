"""The composition root and its HTTP server."""
