"""One self-contained HTML page for any mix of sweeps and logs."""
