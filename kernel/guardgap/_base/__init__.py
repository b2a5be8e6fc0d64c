"""What every layer needs and that knows nothing of agents: errors, JSON, text and files."""
