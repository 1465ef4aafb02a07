"""The operator's settings. `schema.Settings` declares every key."""
