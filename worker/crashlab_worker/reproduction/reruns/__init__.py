"""Follow-up trials: one `RerunPolicy` per module, listed in order in `registry`."""
