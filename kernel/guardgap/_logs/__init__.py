"""A run's log: the `Log` that holds one, its writer, its reader, and its timeline for people."""
