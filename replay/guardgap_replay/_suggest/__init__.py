"""The `suggest` command: controls that fit a user's own logs, and what they would cost."""
