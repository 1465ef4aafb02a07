"""The tables and column types. Every change here needs a migration."""
