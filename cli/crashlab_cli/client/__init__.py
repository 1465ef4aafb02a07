"""The REST client of `crashlab submit`."""
