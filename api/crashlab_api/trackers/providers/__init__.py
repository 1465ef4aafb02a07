"""One `Tracker` implementation per product, listed in `registry`."""
