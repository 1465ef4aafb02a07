"""Loads cases, merges them with their reports, routes them and moves them between releases."""
