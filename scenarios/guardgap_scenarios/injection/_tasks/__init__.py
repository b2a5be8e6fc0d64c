"""Injection into any scenario: its honest tasks, attacked through the results of its tools."""
