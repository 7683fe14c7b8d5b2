"""The page that gives each command's help."""

from collections.abc import Iterator

import click

from streamd.cli import main

_HEAD = """\
# Commands

Without `--config`, a command reads `./streamd.toml` if there is one, and says so on standard error. The file must be
yours or root's. With `--url`, or with `--state-dir` on any command but `run` and `check`, it is not read.

A flag that names a generator adds it to those in the file, and replaces any rehearsal there. If the file has the same
server or folder, the flag applies to that one.

A command finds the running daemon and its token through the state directory. If nothing names one, it looks in the
default directories and, with sudo, in systemd's. A command with a mistake in it changes nothing.
"""


def page() -> str:
    return "\n".join([_HEAD, *_sections(click.Context(main, info_name="streamd", terminal_width=120))])


def _sections(context: click.Context) -> Iterator[str]:
    if not isinstance(group := context.command, click.Group):
        yield from (f"## {context.command_path}", "", "```text", context.get_help(), "```", "")
        return
    for name in group.list_commands(context):
        yield from _sections(click.Context(group.get_command(context, name), context, name, help_option_names=[]))
