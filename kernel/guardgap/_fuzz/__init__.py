"""Looks for chains of calls that every control allows and that break a policy."""
