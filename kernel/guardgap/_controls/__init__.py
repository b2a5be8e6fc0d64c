"""The built-in gates and monitors, and the file in which a user sets them up.

`guardgap._engine.controls` says what a control is. Each one here is named by an entry point.
"""
