"""Composition and delivery of crashlab's comment on a thread."""
