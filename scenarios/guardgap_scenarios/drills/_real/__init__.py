"""A drill on real processes: start a fleet, throw its kill switch, and see what is left."""
