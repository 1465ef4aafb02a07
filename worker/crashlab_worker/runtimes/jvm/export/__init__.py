"""Exports a JVM case as a Maven project."""
