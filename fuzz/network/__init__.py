"""Properties of the URL, address and redirect guards, and a state machine for the HTTP client."""
