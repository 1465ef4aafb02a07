"""Completes the Java code of a report. A framework adds its types by subclassing `StubFactory`."""
