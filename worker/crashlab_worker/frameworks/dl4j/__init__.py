"""Deeplearning4j support: installation, jobs, variants, reduction and export."""
