"""Definitions that are copied into completed scripts, and that the worker never imports.

They run on Python 3.6 and later. Each imports its own dependencies, so that a script installs only those it uses.
"""
