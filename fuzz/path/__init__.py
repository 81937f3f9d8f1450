"""The workspace and its file tools: properties, a state machine and a race."""
