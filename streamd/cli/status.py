"""`streamd status`."""

import json
import shutil
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any
from urllib.parse import urlencode

import click

from streamd.cli.client import Client, client_options, say
from streamd.cli.filters import date_of, filter_options, take_filter
from streamd.cli.review import HELD
from streamd.core.values.entry import BLOCK_WORDS
from streamd.core.values.verdict import Remedy, Verdict
from streamd.settings.loading import shown
from streamd.system.durations import format_duration
from streamd.system.money import format_money

LISTED = 30
ALARMED = ("warning", "incident")


@click.command()
@click.argument("when", required=False, metavar="[TIME]")
@click.option("--clips", "view", flag_value="clips", help="List the stored clips, each with its state and blocks.")
@click.option("--as-run", "view", flag_value="as-run", help="List what aired last, or up to TIME.")
@click.option("--as-run-csv", "view", flag_value="as-run.csv", help="Export the whole as-run log.")
@click.option("--actions", "view", flag_value="actions", help="List the operators' last actions.")
@click.option("--search", default="", metavar="TEXT", help="With a list: only the entries that hold this text.")
@filter_options
@client_options
def status(when: str | None, view: str | None, search: str, as_json: bool, **options: Any) -> None:
    """Say how the running channel stands, why, and what to do next.

    With --as-run, TIME is 14:05, 14:05:30, or 2026-03-01T14:05 with an optional offset. The last line is what was on.
    """
    if (when and view != "as-run") or (search and view in (None, "as-run.csv")):
        raise click.UsageError("a time goes with --as-run, and --search with --as-run, --clips or --actions")
    chosen = {key: "true" if value is True else value for key, value in asdict(take_filter(options)).items() if value}
    if chosen and view != "clips":
        raise click.UsageError(f"--{next(iter(chosen))} goes with --clips")
    query = (
        {"q": search} | (chosen if view == "clips" else {"limit": LISTED}) | ({"until": date_of(when)} if when else {})
    )
    client = Client(**options)
    if view == "as-run.csv":
        with client.open("GET", f"/api/{view}") as export:
            return shutil.copyfileobj(export, sys.stdout.buffer)
    answer = client.ask("GET", f"/api/{view}?{urlencode(query)}" if view else "/api/status")
    if as_json:
        return click.echo(json.dumps(answer, indent=2))
    for line in _listing(answer) if view else _report(answer):
        say(line)
    return None


def _listing(answer: dict[str, Any]) -> Iterator[str]:
    yield from map(clip_line, answer.get("clips", []))
    for item in reversed(answer.get("items", [])):
        title = f"{item['title'] or ''}{_marks(item)}"
        yield f"{_when(item)}  {item['seconds']:6.1f} s  {item['kind']:5}  {item['clip'] or ''}  {title}"
    for action in reversed(answer.get("actions", [])):
        yield f"{_when(action)}  {action['via']}: {action['action']} {action['detail']}"
    if not any(answer.values()):
        yield "Nothing."


def clip_line(clip: dict[str, Any]) -> str:
    start = f"{clip['id']}  {_when(clip):19}  {clip['state']:8}  {clip['seconds']:5.1f} s  plays: {clip['plays']:<4}"
    origin = "".join(f"  {word} {clip[key]}" for word, key in (("in", "show"), ("by", "author")) if clip[key])
    return f"{start}  {clip['title']}{origin}{_marks(clip)}"


def _when(entry: dict[str, Any]) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(entry["time"])) if entry["time"] else "undated"


def _marks(clip: dict[str, Any]) -> str:
    marks = [size] if (size := clip.get("generated_size")) else []
    marks += [f"slowed {clip['stretch']:.2f}x"] if (clip.get("stretch") or 1) > 1 else []
    marks += [BLOCK_WORDS[reason] for reason in clip.get("blocks", ())]
    marks += [HELD[hold]] if (hold := clip.get("held")) else []
    liked = [f"likes: {clip['likes']}"] if clip.get("likes") else []
    return "".join(f"  ({mark})" for mark in [*marks, *["pinned"] * bool(clip.get("pinned")), *liked])


def _report(status: dict[str, Any]) -> Iterator[str]:
    fields = status["verdict"]
    verdict = Verdict(**fields | {"remedies": tuple(Remedy(**remedy) for remedy in fields["remedies"])})
    yield f"{verdict.level.upper()}: {verdict.summary}"
    if verdict.cause:
        yield f"  Cause  {verdict.cause}"
    otherwise = "Look at the log, and at the console's chart." if verdict.level in ALARMED else "Nothing to do."
    yield f"  Next   {verdict.action or otherwise}"
    yield ""
    yield from (f"  {label:<12}{value}" for label, value in _rows(status))


def _rows(status: dict[str, Any]) -> Iterator[tuple[str, str]]:
    on_air, viewers, share = status["on_air"], status["viewers"], status["fresh_share"]
    spending = status.get("spending")
    kind = "planned rerun" if on_air["planned"] else on_air["kind"]
    title = f": {on_air['title']}" if on_air["title"] else ""
    yield "On air", f"{kind}{' (rehearsal)' if on_air['rehearsal'] else ''}{title}"
    yield from _show_rows(status["shows"]) if "shows" in status else ()
    why = f" (auto: {status['auto_target']['reason']})" if status["target_is_auto"] else ""
    held_as = "reserve" if status["paced"] else "target"
    yield "Lead", f"{status['lead_seconds']:.0f} s, for a {held_as} of {status['target_seconds']:g} s{why}"
    if not status["target_is_auto"] and (best := status["auto_target"]["seconds"]) > status["target_seconds"]:
        yield "Target", f"the recommended target is {best:g} s: {status['auto_target']['reason']}"
    if status["supply"] is None:
        yield "Supply", "not yet measured"
    else:
        gap = f"; servers to add for real time: {status['more_servers']}" if status["more_servers"] else ""
        if overdue := [generator["name"] for generator in status["generators"] if generator["overdue"]]:
            yield "Supply", f"{status['supply']:.3g} while {' and '.join(overdue)} is overdue"
        else:
            limit = "the budget" if spending and spending["limits_supply"] else status["bottleneck"]
            yield "Supply", f"{status['supply']:.3g}, limited by {limit}{gap}"
        yield "Empty in", "never, at this pace" if status["keeping_up"] else format_duration(status["empty_in_seconds"])
    measured = "none yet" if share is None else f"{share:.1%} of the last hour"
    yield "Fresh", f"{measured}; {_expected(status)}"
    yield from _slow_gpu_rows(status)
    yield from _spending_rows(spending) if spending else ()
    yield (
        "Up for",
        f"{format_duration(status['uptime_seconds'])}; underruns: {status['underruns']}, retries: {status['retries']}",
    )
    for generator in status["generators"]:
        usual = f", {generator['generation_seconds']:.1f} s a job" if generator["generation_seconds"] else ""
        usual += f" at {generator['size']}" if usual and len(generator["sizes"]) > 1 else ""
        usual += "".join(f", {each['size']} keeps failing" for each in generator["sizes"] if each["failing"])
        state = "down" if generator["up"] is False else generator["state"].replace("_", " ")
        state = "overdue" if generator["overdue"] and state != "down" else state
        draining = ", draining" if generator["drained"] and state != "drained" else ""
        yield "Generator", f"{generator['name']}: {state}{draining}{usual}; clips: {generator['clips']}"
        for job in (job for job in generator["jobs"] if job["stage"] == "generating"):
            state = f", {job.get('loading') or 'paused'}" if job.get("paused") else _progress(job.get("progress"))
            yield "Job", f"{job['id']} for {format_duration(job['seconds'])}{state}: {job['prompt']}"
    for each in status["restarts"][-3:]:
        yield "Healing", f"{_when(each)}  {each['way']} of {each['generator']}: {each['outcome'] or 'no clip yet'}"
    for clip in status["preparing"].get("clips", ()):
        yield "Preparing", f"{clip['clip']}: {clip['title']}, {clip['progress']:.0%} after {clip['seconds']:.0f} s"
    if unreadable := status["preparing"]["unreadable_clips"]:
        yield "Unusable", f"{unreadable} of those clips; the log names each"
    yield "Prompts", ", ".join(f"{count} {state}" for state, count in status["prompts"].items() if count) or "none open"
    yield from _review_rows(status)
    yield from (("Chat", _chat_words(chat)) for chat in status["chat"])
    yield "Viewers", f"{viewers['hls']} on HLS, {viewers['webrtc']} on WebRTC"
    for change in status["settings"]["differences"]:
        yield "Changed", f"{change['key']} = {shown(change['live'])} (the file says {shown(change['file'])})"
    if waiting := status["settings"]["awaiting_restart"]:
        yield "Restart for", ", ".join(waiting)
    for problem in status["alerts"]["open"]:
        lasted = f"{problem['severity']}, for {format_duration(problem['seconds'])}"
        state = "its cause has gone, and it ends within a minute" if problem["clearing"] else lasted
        yield "Alert", f"{problem['summary']} ({state})"
    yield from (("Warning", warning) for warning in status["warnings"])
    yield from (("Note", note) for note in status["notes"])
    yield from (("Problem", problem) for problem in status["problems"])


def _show_rows(shows: dict[str, Any]) -> Iterator[tuple[str, str]]:
    on_air, due, coming = (
        name or "none" for name in (shows["on_air"], shows["due"], (shows["next"] or {}).get("show"))
    )
    chosen = " (chosen by an operator; to hand back: streamd set --timetable)" if shows["chosen"] else ""
    if due != on_air:
        yield "Show", f"{on_air}; changing to {due} at a scene's end, once it has footage{chosen}"
    else:
        following = f"; next is {coming}, in {format_duration(shows['next']['in_seconds'])}" if shows["next"] else ""
        yield "Show", f"{on_air}{following}{chosen}"
    for name, writer in shows.get("writers", {}).items():
        yield (
            "Writer",
            f"{name}: scenes ready: {writer['ready']}, written: {writer['used']}, failed: {writer['failed']}",
        )
    if lost := shows["lost_clips"]:
        yield "Lost", f"clips left out of their scenes: {lost}; the log names each failure"


def _review_rows(status: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if review := status["review"]:
        held = ", ".join(f"{HELD[hold]}: {count}" for hold, count in review["held"].items() if count)
        stopped = "; no new clip is made meanwhile" if review["stops_generation"] else ""
        yield "Review", f"{held}{stopped}; streamd review lists them" if held else "no clip is held"
    if reported := status["reports"]["clips"]:
        yield "Reported", f"clips: {reported}; streamd review lists them"


def _chat_words(chat: dict[str, Any]) -> str:
    counts = chat["messages"]
    words = f"{chat['name']}: {chat['state'].replace('_', ' ')}; prompts: {counts['prompt']}, votes: {counts['vote']}"
    words += f", refused: {counts['refused']} (last: {chat['last_refusal']})" if counts["refused"] else ""
    words += f"; read every {chat['poll_seconds']:.0f} s" if chat["poll_seconds"] else ""
    return words + ("" if chat["units_left"] is None else f"; units left today: {chat['units_left']}")


def _progress(progress: dict[str, Any] | None) -> str:
    if not progress:
        return ""
    if progress["queued"]:
        return ", in the server's queue"
    return f", step {progress['step']} of {progress['steps']}" if progress["steps"] else f", {progress['done']:.0%}"


def _spending_rows(spending: dict[str, Any]) -> Iterator[tuple[str, str]]:
    cap = "" if spending["per_day"] is None else f" of {format_money(spending['per_day'])}"
    rate = "" if (cost := spending["per_fresh_minute"]) is None else f"; {format_money(cost)} a fresh minute"
    yield "Spent", f"{format_money(spending['spent'])}{cap} in the last 24 hours{rate}"
    if spending["prompts_closed"]:
        wait = spending["prompts_open_in_seconds"]
        until = "until budget.per_day is raised" if wait is None else f"for another {format_duration(wait)}"
        yield "Budget", f"viewers' prompts are closed {until}"


def _expected(status: dict[str, Any]) -> str:
    if (share := status["expected_fresh_share"]) is None:
        return "the share to expect is not yet measured"
    is_learning = (
        status["share_is_auto"] and status["expected_fresh_share"] != 0
    )  # Folders alone have nothing to learn.
    source = " (learnt)" if status["share_is_learnt"] else " (still learning)" if is_learning else ""
    return f"{100 * share:g}% is expected{source}"


def _slow_gpu_rows(status: dict[str, Any]) -> Iterator[tuple[str, str]]:
    stretch, reruns, idle = status["stretch"], status["reruns"], status["idle"]
    is_declared_full = status["expected_fresh_share"] == 1 and not status["share_is_auto"]
    if is_declared_full and (share := status["suggested_fresh_share"]):
        yield "Pacing", f"off; to hold a reserve: streamd set expected_fresh_share={share:g}"
    if stretch["max"] > 1:
        limit = ", held back because preparing is busy" if stretch["limited_by_preparing"] else ""
        added = format_duration(stretch["added_seconds"])
        yield "Stretch", f"{stretch['current']:.2f}x of at most {stretch['max']:g}x{limit}; it has added {added}"
    if suggested := stretch["suggested_max"]:
        yield "Stretch", f"slow motion would close the gap: streamd set max_stretch={suggested:g}"
    if smaller := status["smaller_sizes"]:
        shares = ", ".join(f"{each['size']} about {each['fresh_share']:.0%}" for each in smaller)
        yield "Sizes", f"smaller ones would make more airtime fresh: {shares}; to see them: streamd probe --sizes"
    if reruns["clips"]:
        returns = f"; one comes round in about {format_duration(again)}" if (again := reruns["round_seconds"]) else ""
        pinned = f", {reruns['pinned']} pinned" if reruns["pinned"] else ""
        yield "Reruns", f"scenes: {reruns['scenes']}{pinned}, {format_duration(reruns['seconds'])} in all{returns}"
    if reruns["withheld"]:
        yield "Withheld", f"clips: {reruns['withheld']}; streamd status --clips lists them"
    if waiting := status["library"]["awaiting_copies"]:
        yield "Copies", f"clips that are off air until they are encoded again for the new settings: {waiting}"
    if trim := status["library"]["trim"]:
        cost = f"about {trim['clips']} clips, {trim['bytes'] / 1e6:.1f} MB"
        yield "Library", f"over its budget, and kept so; streamd state trim would delete {cost}"
    if music := status.get("music"):
        yield "Music", f"tracks: {music['tracks']}"
    if idle:
        state = f"yes, no viewer for {format_duration(idle['unwatched_seconds'])}" if idle["active"] else "no"
        yield "Idle", f"{state}; about {format_duration(idle['gpu_seconds_saved'])} of GPU time saved"
