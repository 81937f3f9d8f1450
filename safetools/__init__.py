"""Tools that are safe to hand to a model you cannot trust."""
