"""The designs that are compared: single, dual and opaque."""
