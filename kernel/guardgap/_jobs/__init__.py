"""From a header to a log: kinds of run, the plans that make headers, and executing one."""
