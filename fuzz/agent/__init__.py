"""Properties of the agent loop, for any script of model replies."""
