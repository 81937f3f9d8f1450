"""Properties of the registry and its guards: arguments, flow, masks and the log."""
