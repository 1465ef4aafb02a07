"""Endpoints for operators: health, metrics and queue control."""
