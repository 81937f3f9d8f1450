"""Confining a child process with Landlock and seccomp, and starting and ending one."""
