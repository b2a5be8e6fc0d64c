"""Transcripts from elsewhere, as runs whose replies and tool results are recorded effects."""
