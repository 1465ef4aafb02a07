"""The state and background jobs of one API process."""
