"""A guardgap plugin to copy. `pyproject.toml` names each of its parts."""
