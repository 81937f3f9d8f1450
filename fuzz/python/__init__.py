"""Properties of run_python."""
