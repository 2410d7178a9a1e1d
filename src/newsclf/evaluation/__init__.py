"""Metrics and their intervals: numbers only."""
