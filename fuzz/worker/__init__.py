"""Properties of what crosses between a host and its worker."""
