"""Scores traces that were made elsewhere, in dual-llm-bench's format."""
