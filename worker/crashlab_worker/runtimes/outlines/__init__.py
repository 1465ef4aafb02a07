"""Static analysis of Python and Java scripts: which statements perform framework work."""
