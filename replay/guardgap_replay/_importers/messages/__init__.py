"""Reads a chat message in the shape of any vendor or framework. Every importer uses this.

Saved files and traces mix these shapes freely, so each message and each block is read by its own
shape, and not by that of the file.
"""
