"""The models that come with guardgap: endpoints, simulated models, and a user's own agent."""
