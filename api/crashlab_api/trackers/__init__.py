"""Bots that comment on crash reports in issue trackers. `providers` has one module per tracker product."""
