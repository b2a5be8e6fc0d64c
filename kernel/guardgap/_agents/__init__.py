"""A model's loop: its conversation, the scenario's tools that it calls, and one step of work."""
