"""Generates smaller candidates of a case and searches among them. This package executes nothing."""
