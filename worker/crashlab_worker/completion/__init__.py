"""Completes a report by search: runs a candidate, reads its failure, repairs it and runs it again."""
