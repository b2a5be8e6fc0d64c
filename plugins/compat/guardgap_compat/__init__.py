"""What the three interfaces share: two kinds of run, and the shell of their commands."""
