"""Gaps that the search may be tuned on."""
