"""Looks at runs that have happened: which logs there are, and what each run counts as."""
