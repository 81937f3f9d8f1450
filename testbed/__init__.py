"""The closed world that tests, fuzzing and benchmarks run in: loopback servers and nothing else."""
