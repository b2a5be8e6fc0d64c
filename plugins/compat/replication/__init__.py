"""The interface of Safety Drill, on guardgap. See `replication.safety_drill`."""
