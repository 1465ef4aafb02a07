"""The runner that all Python frameworks share. It runs inside a sandbox and must stay valid on Python 3.6."""
