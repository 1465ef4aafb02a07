"""The REST API for crashes: listing, state changes and merges."""
