"""The `scan` command: finds the bad runs among any logs, with no model."""
