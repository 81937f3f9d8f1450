"""The path guard: which names a model may read and write.

`names` parses what the model sent, `patterns` matches gitignore syntax in linear time, `builtin` lists the
default rules, and `rules` decides. Following links is I/O, so that is the workspace gate's part.
"""
