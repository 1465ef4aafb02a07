"""Validation and parsing that the frameworks of one runtime share."""
