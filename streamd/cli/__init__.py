"""The `streamd` command."""

import importlib

import click

from streamd import __version__

COMMANDS = (
    "init",
    "run",
    "check",
    "status",
    "report",
    "set",
    "prompt",
    "review",
    "script",
    "alert",
    "probe",
    "plan",
    "state",
    "examples",
)


class _Commands(click.Group):
    """Imports only the command that is asked for: `status` should not wait for FFmpeg to load."""

    def list_commands(self, context: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        module = importlib.import_module(f"streamd.cli.{name}")
        return next(each for each in vars(module).values() if isinstance(each, click.Command) and each.name == name)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="streamd")
def main() -> None:
    """Turn generated video clips into a live channel that never goes dark."""
