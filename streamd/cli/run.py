"""`streamd run`."""

import gc
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from streamd.cli.options import SettingsRefused, channel_options, settings_from
from streamd.daemon.resources import StartupResources, acquire_resources
from streamd.settings.inputs import Inputs, read_inputs
from streamd.settings.loading import BadSettings
from streamd.settings.model import Settings
from streamd.store.database import StateError
from streamd.store.directory import TOKEN_FILE
from streamd.system.clock import Clock
from streamd.system.ports import CannotListen


@click.command()
@channel_options
@click.option("--verbose", "-v", is_flag=True, help="Log every clip and rerun.")
@click.option("--log-format", type=click.Choice(["text", "json"]), default="text", show_default=True)
def run(verbose: bool, log_format: str, **options: Any) -> None:
    """Put the channel on air. With no generator, it airs a rehearsal."""
    try:
        settings = settings_from(**options)
        inputs = read_inputs(settings)
        clock = Clock()
        with acquire_resources(settings, clock) as resources:
            # Loaded only now that the ports are taken: meanwhile players wait in their queues, and are not refused.
            # Stock hls.js gives up after three refusals in a row.
            gc.disable()
            from streamd.cli.loop import run_until_stopped
            from streamd.daemon.run import run_daemon
            from streamd.system import logs

            gc.freeze()  # The libraries' objects never die, so no collection need pause playout to look at them.
            gc.enable()
            logs.set_up(verbose=verbose, as_json=log_format == "json")
            one_line = logs.log.info if log_format == "json" or logs.to_journal() else None
            announce = partial(_announce, settings, inputs, resources, one_line)
            run_until_stopped(
                run_daemon(settings, inputs, resources, partial(settings_from, **options), announce, clock)
            )
    except BadSettings as error:
        raise SettingsRefused(error.mistakes) from error
    except (StateError, CannotListen) as error:
        raise click.ClickException(str(error)) from error


def _announce(settings: Settings, inputs: Inputs, resources: StartupResources, log: Callable[..., None] | None) -> None:
    token = "the one you set" if inputs.admin_token else f"in {settings.state_dir / TOKEN_FILE}"
    if log:
        log("on air at %s, with the console at %s (token: %s)", resources.viewer_url, resources.admin_url, token)
        return
    click.echo(f"{settings.channel.name} is on air. Ctrl-C stops it.")
    click.echo(f"  Watch    {resources.viewer_url}")
    click.echo(f"  Console  {resources.admin_url}  (token: {token})")
    click.echo(f"  Metrics  {resources.admin_url}metrics")
