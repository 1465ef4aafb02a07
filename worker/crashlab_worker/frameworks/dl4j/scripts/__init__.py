"""DL4J-specific analysis and rewriting of Java scripts."""
