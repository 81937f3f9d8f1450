"""`python -m safetools` is the `safetools` command."""

from safetools.cli import main

if __name__ == "__main__":
    main(prog_name="safetools")
