"""HTTP infrastructure shared by all endpoints: authentication, errors, request bodies and rate limits."""
