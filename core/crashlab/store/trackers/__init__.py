"""Issue trackers: their leases, webhook deliveries and threads."""
