"""The `replay` command: executes logs again, and checks that their bytes come out the same."""
