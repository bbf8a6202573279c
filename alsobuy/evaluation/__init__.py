"""Protocols, baselines and reports: what the lists are worth on a log."""
