"""The Python gate: runs a model's code in Monty, an interpreter with no I/O of its own.

`interpreter` starts a process for each run and passes its requests to a `Host`. On Linux, `confine` prepares
the kernel's rules for that process, and `launcher` applies them before it becomes the interpreter.
"""

from safetools.gates.python.interpreter import ROOT, CodeError, Frame, Host, Interpreter, Raise, status

__all__ = ["ROOT", "CodeError", "Frame", "Host", "Interpreter", "Raise", "status"]
