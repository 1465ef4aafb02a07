"""Pure functions from a `Reproduction` to its `Result`."""
