"""The `new` command: writes a scenario for a user to edit."""
