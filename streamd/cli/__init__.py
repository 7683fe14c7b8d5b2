"""The `streamd` command."""

import click

from streamd import __version__
from streamd.cli.check import check
from streamd.cli.probe import probe
from streamd.cli.prompt import prompt
from streamd.cli.run import run


@click.group(
    commands=[run, check, prompt, probe],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="streamd")
def main() -> None:
    """Turn generated video clips into a live channel that never goes dark."""
