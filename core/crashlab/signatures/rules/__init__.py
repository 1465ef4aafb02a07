"""Crash messages that belong to no single framework, one table per module.

Add a new message to the `*_messages` module for its source, or to `crashlab.frameworks.<name>.messages` if one
framework prints it. Add a sample of it to tests/core/signatures/messages.txt.
"""
