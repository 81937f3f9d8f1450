"""`python -m fuzz`: fuzz the guards, audit SECURITY.md, or soak the registry."""

import json
import sys

import click

from fuzz.runner import UsageError, audit, confine, deep, display


class Commands(click.Group):
    """Anything that is not a command's name is for `run`."""

    def parse_args(self, ctx, args):
        named = args and (args[0] in self.commands or args[0] in ctx.help_option_names)
        return super().parse_args(ctx, args if named else ["run", *args])

    def invoke(self, ctx):
        try:
            ctx.exit(super().invoke(ctx))
        except UsageError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
def main():
    """Check safetools against its claims. With no command, as in `python -m fuzz path --minutes 10`: run."""


@main.command("run")
@click.argument("guards", nargs=-1)
@click.option("--minutes", type=click.FloatRange(0, 10**6), default=1.0, show_default=True)
def run_command(guards, minutes):
    """Fuzz some guards, or all, on every core."""
    return deep.fuzz(guards, minutes)


@main.command("replay")
@click.argument("test")
@click.option("--seed", type=click.IntRange(0), help="Repeat the round that had this seed.")
@click.option("--examples", type=click.IntRange(1), default=deep.FIRST_EXAMPLES, help="That round's size.")
def replay_command(test, seed, examples):
    """Run a property on the failures that fuzzing saved."""
    return deep.replay(test, seed, examples)


@main.command("audit")
@click.argument("claims", nargs=-1)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option(
    "--json", "output", type=click.File("w", "utf-8", lazy=False), help="Write the report here too."
)
@click.option("--strict", is_flag=True, help="Fail if this machine leaves a claim unchecked.")
@click.option("--remember", is_flag=True, help="Note which test caught each bug, to try it first next time.")
def audit_command(claims, seed, output, strict, remember):
    """Check the claims of SECURITY.md: all, or some such as ARG-1 FLOW."""
    with display.Progress() as progress:
        report = audit.audit(claims, seed, progress)
    if remember:
        audit.remember(report)
    if output:
        output.write(json.dumps(report, indent=2) + "\n")
    if not output or output.name != sys.stdout.name:
        display.show_audit(report)
    return int(report["status"] == "failed" or (strict and report["status"] == "unchecked"))


@main.command("confine", context_settings={"allow_interspersed_args": False})
@click.argument("folder", type=click.Path(file_okay=False))
@click.argument("command", nargs=-1, required=True)
def confine_command(folder, command):
    """Run COMMAND as a planted bug is run, on a copy of the project that is kept in FOLDER/tree."""
    confine.run_in_copy(folder, command)


@main.command("soak")
@click.option("--calls", type=click.IntRange(1000), default=1_000_000, show_default=True)
@click.option("--threads", type=click.IntRange(1), default=32, show_default=True)
def soak_command(calls, threads):
    """Make mixed calls from many threads, and check that nothing leaks."""
    from fuzz import soak

    return soak.main(calls, threads)


if __name__ == "__main__":
    main(prog_name="python -m fuzz")
