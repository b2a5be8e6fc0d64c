"""One run: its clock, its agents, its controls, its effects, and the path of a tool call."""
