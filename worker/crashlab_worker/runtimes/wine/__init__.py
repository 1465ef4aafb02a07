"""Runs Windows builds under Wine, inside the same sandboxes as Linux builds."""
