"""Verifies that a script executed its computation, and attributes its errors to the script or the framework."""
