"""Converts pages and documents to text. This runs in a confined worker: the host imports no parser."""
