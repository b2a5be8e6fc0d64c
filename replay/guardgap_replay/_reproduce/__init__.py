"""The `reproduce` command: a model is put back into an incident, which can then be shrunk."""
