"""Memory checkers, which detect invalid accesses that do not crash the process."""
