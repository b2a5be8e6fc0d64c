"""The same gates in production, with a log that replays."""
