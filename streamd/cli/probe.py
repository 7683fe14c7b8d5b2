"""`streamd probe`."""

import asyncio
import io
import json
import secrets
import tempfile
import time
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import click
import psutil
from PIL import Image, ImageOps

from streamd.cli.loop import run_until_stopped
from streamd.cli.options import (
    SERVER_FLAGS,
    Number,
    SettingsRefused,
    config_option,
    json_option,
    server_options,
    settings_from,
)
from streamd.cli.probe_cost import agree_on_the_cost, cost_of, count_in_the_ledger
from streamd.generators.context import GeneratorContext
from streamd.generators.kinds import build_generator
from streamd.generators.rehearsal.landscape import Landscape
from streamd.h3 import rules as h3
from streamd.media.size import Size
from streamd.plan.prediction import DAY, Scenario, recommended_target
from streamd.plan.probe import HostMemory, Probe, ProbeSpec, clip_file
from streamd.plan.probe_report import as_text, summarize
from streamd.plan.sources import from_probe_report, with_traits
from streamd.prepare.preparer import Preparer, recipe_for
from streamd.prepare.stills import comparison_sheet, contact_sheet
from streamd.prompts.ambient import ambient_prompt
from streamd.settings.generators.common import H3Settings
from streamd.settings.generators.fal import FalSettings
from streamd.settings.generators.kinds import GeneratorSettings
from streamd.settings.generators.local import DiffusersSettings, FolderSettings, RehearsalSettings
from streamd.settings.generators.servers import ComfySettings
from streamd.settings.inputs import Inputs, read_inputs
from streamd.settings.loading import BadSettings, Mistake, validate
from streamd.settings.model import Settings
from streamd.system import logs
from streamd.system.clock import Clock

STILL_WAITING_SECONDS = 30


@click.command()
@config_option
@server_options
@click.option("--generator", "name", metavar="NAME", help="Which of the file's generators, if it has several.")
@click.option("--task", type=click.Choice(["t2va", "fl2va"]), default="t2va", show_default=True)
@click.option("--frames", type=int, help="In place of the generator's own; so are the next four.")
@click.option("--width", type=int)
@click.option("--height", type=int)
@click.option(
    "--sizes",
    is_flag=False,
    flag_value="",
    metavar="[LIST]",
    help="Compare these sizes, or else the generator's own, or else the usual ones.",
)
@click.option("--steps", type=int)
@click.option("--prompt", metavar="TEXT", help="Default: the first ambient prompt.")
@click.option(
    "--image", type=click.Path(exists=True, dir_okay=False), help="fl2va's first frame. Default: a drawn one."
)
@click.option("--runs", type=click.IntRange(1, 1000), default=3, show_default=True, help="Warm requests.")
@click.option("--co-batch", type=click.IntRange(2, 16), metavar="N", help="Also send N requests together.")
@click.option("--stagger", type=Number(0, 3600), default=0.0, metavar="SECONDS", help="The gap between those N.")
@click.option("--server-pid", type=click.IntRange(1), metavar="PID", help="A server on this machine, for its memory.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Default: probe-<time>.")
@click.option("--yes", is_flag=True, help="Agree beforehand to what a paid generator will cost.")
@json_option
def probe(as_json: bool, yes: bool, out: Path | None, server_pid: int | None, **options: Any) -> None:
    """Measure what one generator really does, and say what a live channel on it needs.

    Nothing else should be using the generator. Restart it first for a true cold figure.
    """
    if options["stagger"] and not options["co_batch"]:
        raise click.UsageError("--stagger needs --co-batch")
    if options["image"] and options["task"] != "fl2va":
        raise click.UsageError("--image needs --task fl2va")
    if options["sizes"] is not None and (options["co_batch"] or options["task"] == "fl2va"):
        raise click.UsageError("--sizes times single requests from text; leave out --co-batch and --task")
    if server_pid and not psutil.pid_exists(server_pid):
        raise click.UsageError(f"--server-pid: there is no process {server_pid}")
    try:
        settings = _pinned(settings_from(options["config"], **{flag: options[flag] for flag in SERVER_FLAGS}), options)
        inputs = read_inputs(settings)
        if options["sizes"] == "" and not settings.generators[0].listed_sizes:
            settings = _pinned(settings, options | {"sizes": _usual_sizes(settings.generators[0], inputs)})
            inputs = read_inputs(settings)
    except BadSettings as error:
        raise SettingsRefused(error.mistakes) from error
    logs.set_up(verbose=False, as_json=False)  # What a model prints goes there.
    subject = _subject(settings, inputs, options["task"])
    spec = _spec(settings, inputs, subject, options)
    most_cost = agree_on_the_cost(settings, spec, yes=yes)
    out = (out or Path(time.strftime("probe-%Y%m%d-%H%M%S"))).absolute()
    try:
        out.mkdir(parents=True, exist_ok=True)
        count_cost = partial(count_in_the_ledger, options["config"], secrets.token_hex(8), subject["generator"])
        if most_cost:
            count_cost(
                most_cost
            )  # First, so that a probe which is killed leaves the ledger too high, and never too low.
        with tempfile.TemporaryDirectory(dir=out) as spool:
            report = run_until_stopped(_measure(settings, inputs, spec, subject, Path(spool), out, server_pid))
        if report is None:
            raise click.Abort
        if most_cost:
            count_cost(min(most_cost, cost_of(settings, report["trace"])))
        if report["verdict"] and not spec.sizes:
            times = with_traits(from_probe_report(report, out), settings, ())
            scenario = Scenario(times, settings.policy, settings.prepare.workers, DAY)
            report["verdict"]["target_seconds"] = recommended_target(scenario, 1)
        (out / "probe.json").write_text(json.dumps(report, indent=2) + "\n")
        if timed := [row for row in report.get("sizes", ()) if row["supply"]]:
            files = {f"{row['size']}, {row['warm_seconds']:.1f} s": clip_file(out, row["size"]) for row in timed}
            comparison_sheet(files).save(out / "contact-sheet.jpg", quality=95)
        elif report["cold_seconds"] is not None and not spec.sizes:
            contact_sheet(clip_file(out)).save(out / "contact-sheet.jpg", quality=88)
    except OSError as error:
        raise click.ClickException(f"cannot write to {out}: {error.strerror}; choose another with --out") from error
    _tell(f"saved in {out}\n")
    click.echo(json.dumps(report, indent=2) if as_json else as_text(report))
    if report["verdict"] is None:
        raise SystemExit(1)


def _tell(line: str) -> None:
    click.echo(line, err=True)


def _pinned(settings: Settings, options: dict[str, Any]) -> Settings:
    """The settings with only the chosen generator, in the shape that the flags ask for."""
    choices = {name: g for name, g in settings.named_generators.items() if g.takes_prompts}
    # A flag's generator comes after the file's.
    flagged = len(options["omni"] + options["sglang"] + options["comfyui"]) + bool(options["diffusers"])
    name = options["name"] or (list(choices)[-1] if 1 in (len(choices), flagged) else None)
    if name not in choices:
        fix = (
            f"choose one of {', '.join(choices)}"
            if choices
            else "a folder has nothing to measure; give --omni, --sglang or --comfyui"
        )
        raise BadSettings([Mistake("--generator", fix)])
    flags = {key: options[key] for key in ("frames", "width", "height", "steps") if options[key] is not None}
    if options["task"] == "fl2va":
        flags["chain"] = True  # Starting from a frame has the same rules as chaining.
    if options["sizes"]:
        flags["sizes"] = [size.strip() for size in options["sizes"].split(",")]
    elif options["sizes"] is None and flags.keys() & {"width", "height"}:
        flags["sizes"] = []
    replaced = {"width", "height", "resolution"} if options["sizes"] else set()
    section = choices[name].model_dump(exclude_none=True, exclude=replaced) | flags | {"name": name}
    try:
        return validate(settings.model_dump(exclude_none=True) | {"generators": [section]}, Path.cwd())
    except BadSettings as error:
        keys = [(mistake.key.rpartition(".")[2].partition("[")[0], mistake.fix) for mistake in error.mistakes]
        known = type(choices[name]).model_fields
        mistakes = [(key, fix if key in known else "this kind of generator cannot do that") for key, fix in keys]
        raise BadSettings(
            [Mistake("--task" if key == "chain" else f"--{key}", fix) for key, fix in mistakes]
        ) from error


def _subject(settings: Settings, inputs: Inputs, task: str) -> dict[str, Any]:
    section: GeneratorSettings = settings.generators[0]
    width, height, frames = _shape(section, inputs)
    return {
        "generator": section.name,
        "kind": section.kind,
        "simulated": section.simulated,
        "task": task,
        "width": width,
        "height": height,
        "frames": frames,
        "price": section.price and asdict(section.price),
        **(
            {"resolutions": {str(s): name for s, name in section.resolutions.items()}}
            if isinstance(section, FalSettings)
            else {}
        ),
        "profile": section.profile if isinstance(section, H3Settings) else None,
        "steps": (section.steps or section.rules.steps)
        if isinstance(section, H3Settings | DiffusersSettings)
        else None,
    }


def _shape(section: GeneratorSettings, inputs: Inputs) -> tuple[int, int, int]:
    assert not isinstance(section, FolderSettings)
    if isinstance(section, FalSettings):
        return *section.size, round(section.seconds * h3.FPS)
    if isinstance(section, ComfySettings):
        workflow = inputs.workflows[str(section.name)]
        return workflow.width, workflow.height, workflow.frames
    return *section.size, section.timing.frames if isinstance(section, RehearsalSettings) else section.frames


def _usual_sizes(section: GeneratorSettings, inputs: Inputs) -> str:
    if isinstance(section, FalSettings):
        raise BadSettings([Mistake("--sizes", "each of fal's resolutions needs a price; list them in its sizes first")])
    own = Size(*_shape(section, inputs)[:2])
    return ",".join(map(str, [own, *h3.smaller_sizes(own)]))


def _spec(settings: Settings, inputs: Inputs, subject: dict[str, Any], options: dict[str, Any]) -> ProbeSpec:
    prompt = ambient_prompt(options["prompt"] or inputs.ambient[0])
    idea, size, first_frame = prompt.text, (subject["width"], subject["height"]), None
    if options["task"] == "fl2va":
        try:
            drawn = None if options["image"] else Image.fromarray(Landscape(idea, 0, 24, *size).open().frames[0])
            image = drawn or ImageOps.exif_transpose(Image.open(options["image"]))
            ImageOps.fit(image.convert("RGB"), size).save(png := io.BytesIO(), "PNG")
        except (OSError, Image.DecompressionBombError) as error:
            raise click.UsageError(f"--image: cannot read {options['image']}; give a PNG, JPEG or WebP") from error
        first_frame = png.getvalue()
    script = settings.prompts.script_style.script(
        settings.prompts.script_style.around(prompt.description) if prompt.description else idea,
        from_first_frame=first_frame is not None,
        as_written=prompt.is_script,
    )
    # A Turbo request names its adapter, so only a model that is fixed at launch can be mistaken in silence.
    rules = h3.PROFILES.get(subject["profile"])
    refused_steps = rules.refused_steps if rules else None
    runs, co_batch = options["runs"], options["co_batch"] or 0
    section = settings.generators[0]
    sizes = () if options["sizes"] is None else section.listed_sizes
    return ProbeSpec(idea, script, first_frame, runs, co_batch, options["stagger"], refused_steps, section.check, sizes)


async def _measure(
    settings: Settings,
    inputs: Inputs,
    spec: ProbeSpec,
    subject: dict[str, Any],
    spool: Path,
    out: Path,
    pid: int | None,
) -> dict[str, Any]:
    name = subject["generator"]
    context = GeneratorContext(
        Clock(), spool, settings.prepare, inputs.api_keys.get(name), measuring=True, workflow=inputs.workflows.get(name)
    )
    generator = build_generator(name, settings.generators[0], context)
    preparer, memory = Preparer(recipe_for(settings), workers=1), HostMemory(pid)
    run = Probe(generator, preparer, spec, out, _tell)
    async with asyncio.TaskGroup() as tasks:
        helpers = [generator.run(lambda *_: None), preparer.run(), memory.watch(), _show_life()]
        running = [tasks.create_task(helper) for helper in helpers]
        await run.measure()
        for task in running:
            task.cancel()
    return summarize(subject, spec, run.trials, memory.peak_megabytes, run.profile_check, run.faults)


async def _show_life() -> None:
    started = time.monotonic()
    while True:
        await asyncio.sleep(STILL_WAITING_SECONDS)
        _tell(f"  still measuring, {time.monotonic() - started:.0f} s in")
