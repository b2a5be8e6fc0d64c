"""The built-in kinds of run (depth, drills and injection) and their content.

The kernel finds them through entry points, as it finds any plugin.
"""
