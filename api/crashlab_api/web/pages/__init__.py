"""Route handlers of the site, one module per section."""
