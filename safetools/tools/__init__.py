"""Tools present. Each is given a gate, and turns what it returns into text for a model."""
