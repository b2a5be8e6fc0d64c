"""Runs an earlier log again with one thing changed, such as its controls."""
