"""Retests of open crashes on new framework releases."""
