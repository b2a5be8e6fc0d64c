"""The `diff` command: compares two runs or two sweeps."""
