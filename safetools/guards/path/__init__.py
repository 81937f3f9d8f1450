"""The path guard: which names a model may read and write.

`names` parses what the model sent, `patterns` matches gitignore syntax in linear time, `builtin` lists the
default rules, and `rules` decides. `imports` knows what Python could import. Following symlinks is I/O, so
the workspace gate does that.
"""
