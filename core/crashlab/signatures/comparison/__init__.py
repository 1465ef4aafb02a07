"""Decides whether two signatures are the same crash, and scores their similarity."""
