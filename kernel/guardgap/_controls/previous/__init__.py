"""Earlier revisions of controls, which only their old logs use. Never edit one."""
