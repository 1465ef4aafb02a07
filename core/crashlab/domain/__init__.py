"""The data model: cases, reports, evidence, signatures, results and findings."""
