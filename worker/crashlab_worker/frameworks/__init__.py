"""The `FrameworkAdapter` interface, its registry, and one package for each framework."""
