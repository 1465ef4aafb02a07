"""Runs the trials that a serial search is predicted to need, in advance and on free cores.

A search never depends on this package. It requests its jobs in serial order, and some have already run.
"""
