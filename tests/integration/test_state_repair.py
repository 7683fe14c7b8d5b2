"""`streamd state check` and `repair`: the way back from a damaged, missing or older database."""

import contextlib
import os
import shutil
import sqlite3
from random import Random

import pytest

from streamd.store.database import StateError
from streamd.store.migrations import FORMAT_VERSION
from tests.support.channel import STUCK, generator, rehearsal
from tests.support.media import drop_in
from tests.support.paths import FIXTURES

PAGE = 4096
HOLDING = "[prompts]\napproval = true\n"


@pytest.fixture
def running(channel):
    """A channel with some clips, a held prompt, a ban and an as-run log."""
    channel.start(HOLDING + rehearsal()).run(12).command("set", "--drain", "rehearsal")
    channel.ask("A fox")
    channel.admin("POST", "/api/bans", {"author": "spam"})
    channel.run(3).titles = titles(channel)
    channel.database = channel.state_dir / "streamd.db"
    return channel


@pytest.fixture
def stopped(running):
    return running.stop()


def titles(channel):
    return {clip_id: clip["title"] for clip_id, clip in channel.clips().items()}


def texts(channel):
    return [prompt["text"] for prompt in channel.admin("GET", "/api/prompts")["prompts"]]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def sql(path, statement, *values):
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement, values).fetchall()


def overwrite(path, page, data=bytes(PAGE)):
    with path.open("r+b") as file:
        file.seek((page - 1) * PAGE)
        file.write(data)


def zero_table(path, table):
    ((page, size),) = sql(path, "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = ?", table)
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), bytes(size), (page - 1) * size)


def refusal(channel):
    with pytest.raises(StateError) as refused:
        channel.start()
    with contextlib.suppress(StateError):
        channel.stop()
    return str(refused.value)


DAMAGE = {
    "cut in half": lambda path: os.truncate(path, path.stat().st_size // 2),
    "first page zeroed": lambda path: overwrite(path, 1),
    "clips zeroed": lambda path: zero_table(path, "clips"),
    "prompts zeroed": lambda path: zero_table(path, "prompts"),
    "meta zeroed": lambda path: zero_table(path, "meta"),
    "deleted": lambda path: path.unlink(),
    "another file": lambda path: path.write_text("<html>" * 100),
    "a table dropped": lambda path: sql(path, "DROP TABLE open_jobs"),
    "invalid JSON": lambda path: sql(path, "UPDATE meta SET value = '[{' WHERE key = 'generators'"),
    "a value of another type": lambda path: sql(path, "REPLACE INTO standing VALUES ('bans', 9, '[1]')"),
    "an unknown state": lambda path: sql(path, "UPDATE prompts SET state = 'h3ld'"),
    "a clip without frames": lambda path: sql(path, "UPDATE clips SET frames = 0"),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.sampled(2)
def test_a_start_names_the_repair_in_one_line_and_the_repair_keeps_every_clip(stopped, damage):
    DAMAGE[damage](stopped.database)
    (line,) = refusal(stopped).splitlines()
    assert "`streamd state repair`" in line
    before = contents(stopped.state_dir)
    assert "needs a repair" in stopped.command("state", "check", exit_code=1)
    assert contents(stopped.state_dir) == before
    assert "has been repaired" in stopped.command("state", "repair")
    kept = [path.read_bytes() for path in stopped.state_dir.glob("damaged/*.db")]
    assert kept == ([] if damage == "deleted" else [before[stopped.database]])
    assert "is sound" in stopped.command("state", "check")
    assert titles(stopped.start(HOLDING + STUCK)) == stopped.titles
    assert stopped.wait(lambda status: status["on_air"]["clip"])["problems"] == []


def test_the_other_tables_are_kept_when_one_is_lost(stopped):
    zero_table(stopped.database, "clips")
    assert "rows that cannot be read: clips." in stopped.command("state", "repair")
    assert "A fox" in texts(stopped.start())
    assert "spam" in stopped.command("prompt", "--bans")
    assert (stopped.status()["generators"][0]["drained"], len(stopped.as_run()) > 2) == (True, True)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.sampled(2)
def test_a_damaged_page_costs_only_its_own_rows(stopped, seed):
    numbers = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)"
    sql(stopped.database, f"{numbers} INSERT INTO as_run (time, seconds, kind) SELECT i, 1, 'in-the-log' FROM n")
    data = stopped.database.read_bytes()
    rows = {start // PAGE + 1: data.count(b"in-the-log", start, start + PAGE) for start in range(0, len(data), PAGE)}
    leaves = [page for page, count in rows.items() if count and data[(page - 1) * PAGE] == 13]
    hit = [*Random(seed).sample(leaves[1:-1], 3), leaves[-1]]
    for page in hit:
        overwrite(stopped.database, page)
    stopped.command("state", "repair")
    assert sql(stopped.database, "SELECT count(*) FROM as_run WHERE kind = 'in-the-log'") == [
        (20_000 - sum(rows[page] for page in hit),)
    ]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.sampled(2)
def test_after_random_damage_a_repair_gives_a_channel_with_every_clip(stopped, seed):
    random, data = Random(seed), bytearray(stopped.database.read_bytes())
    for _ in range(random.choice([1, 5, 40])):
        start = random.randrange(100, len(data) - 200)
        data[start : start + 200] = random.randbytes(200)
    stopped.database.write_bytes(data)
    stopped.command("state", "repair")
    assert "is sound" in stopped.command("state", "check")
    assert stopped.start(HOLDING + STUCK).run(1).clips().keys() == stopped.titles.keys()


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_each_format_is_sound_as_it_is_and_can_be_repaired(channel, version):
    shutil.copytree(FIXTURES / f"format-{version}", channel.state_dir)
    assert f"in state format {version}" in channel.command("state", "check")
    assert "nothing was changed" in channel.command("state", "repair")
    zero_table(channel.state_dir / "streamd.db", "clips")
    assert f"{len([*(channel.state_dir / 'clips').iterdir()])} clips" in channel.command("state", "repair")
    assert "Un café à 東京" in texts(channel.start(HOLDING + STUCK))


@pytest.mark.parametrize("damage", ["deleted", "cut in half", "prompts zeroed"])
@pytest.mark.sampled(1)
def test_damage_under_a_running_channel_is_named_and_nothing_is_called_saved(running, damage):
    running.stop().start()
    DAMAGE[damage](running.database)
    status = running.wait(lambda status: status["problems"])
    assert "`streamd state repair`" in status["problems"][0]
    assert running.admin("POST", "/api/slate", {"on": False})["saved"] is False
    assert running.post("/api/prompts", {"text": "A hare"})[0] == 503
    assert running.run(5).status()["on_air"]["kind"] != "slate"
    running.stop().command("state", "repair")
    assert titles(running.start()) == running.titles


def test_a_database_that_is_deleted_under_a_running_channel_loses_no_table(running):
    running.database.unlink()
    running.run(2).stop().command("state", "repair")
    assert "A fox" in texts(running.start())


def test_a_running_channel_can_be_checked_but_not_repaired(running):
    assert "is sound" in running.command("state", "check")
    assert "another streamd is using" in running.command("state", "repair", exit_code=1)


def test_a_repair_forgets_clips_whose_files_have_gone_and_sets_damaged_files_aside(stopped):
    gone, cut, *others = (stopped.state_dir / "clips" / f"{clip_id}.mp4" for clip_id in stopped.titles)
    gone.unlink()
    os.truncate(cut, 1000)
    assert "has gone: 1.\n  Damaged clip files: 1." in stopped.command("state", "repair")
    assert stopped.start().clips().keys() == {path.stem for path in others}
    assert (stopped.state_dir / "damaged" / cut.name).exists()


def test_a_repair_keeps_the_records_while_the_clips_folder_is_away(stopped, tmp_path):
    away = (stopped.state_dir / "clips").rename(tmp_path / "away")
    assert "put the folder back" in stopped.command("state", "repair", exit_code=1)
    away.rename(stopped.state_dir / "clips")
    assert "is sound" in stopped.command("state", "check")


def test_a_later_format_and_a_wrong_folder_are_refused(channel):
    assert "holds no channel's state" in channel.command("state", "repair", exit_code=1)
    sql(channel.start(STUCK).stop().state_dir / "streamd.db", "PRAGMA user_version = 99")
    assert "upgrade streamd" in channel.command("state", "repair", exit_code=1)


def test_a_lost_live_budget_costs_no_footage(channel):
    channel.start("[buffer]\nrerun_megabytes = 0.01\n" + rehearsal()).command("set", "buffer.rerun_megabytes=50")
    stored = channel.run(30).clips().keys()
    (channel.stop().state_dir / "streamd.db").write_bytes(b"")
    assert stored <= channel.start("[buffer]\nrerun_megabytes = 0.01\n" + STUCK).run(2).clips().keys()
    assert "over its budget" in channel.log


def test_a_folders_files_are_not_taken_again_after_the_database_is_lost(channel, clips):
    drop_in(clips, "a.mp4", range(24))
    channel.start(generator("folder", path=clips)).wait_for_kind("rerun")
    (channel.stop().state_dir / "streamd.db").unlink()
    channel.command("state", "repair")
    assert [*titles(channel.start().run(10)).values()] == ["a"]


def test_more_files_than_a_start_takes_back_come_in_once_it_is_on_air(stopped):
    first = next((stopped.state_dir / "clips").iterdir())
    for number in range(300):
        os.link(first, first.with_stem(f"{number:016x}"))
    stopped.start().wait_for(lambda: len(stopped.clips()) == len(stopped.titles) + 300)
    assert "is sound" in stopped.stop().command("state", "check")
