"""The new-run form: its state, uploaded drafts and preview."""
