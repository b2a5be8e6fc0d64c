"""Gaps for measuring the search. Do not read them while you tune it."""
