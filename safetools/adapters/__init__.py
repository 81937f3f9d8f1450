"""Translation between a registry and other people's formats and frameworks."""
