"""Search and detection algorithms that the triage steps use. They run no trials themselves."""
