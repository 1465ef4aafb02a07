"""DL4J's stubs for the Java completer."""
