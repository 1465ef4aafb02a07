"""The database: the queue of record, and all other state that the API and the workers share.

Queries are functions that take a `Database`, or a `Connection` if they join the caller's transaction. Each
subpackage imports only those listed before it: `schema`, `crashes`, `runs`, `trackers`, `retests`.
"""
