"""Guards decide. They do no I/O and read no clock: each returns a checked value or raises `Refused`."""
