"""Finds and loads code from outside the kernel, and builds it from a user's settings."""
