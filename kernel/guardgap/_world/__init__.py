"""What a user describes: tools, a scenario, and the policies that judge what was done in it."""
