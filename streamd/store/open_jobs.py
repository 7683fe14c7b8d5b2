"""The jobs that are under way, so that a restart picks them up and pays for none twice."""

import asyncio
import contextlib
import json
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass

from streamd.core.clips import Prompt
from streamd.core.events import Event, JobWithdrawn
from streamd.core.pool.job import ChainLink, Job, Order
from streamd.media.size import Size, size_from_text
from streamd.store.directory import StateDirectory
from streamd.store.json_columns import plan_as_json, plan_from_json
from streamd.store.layout import OWN_NAME
from streamd.system.clock import Clock
from streamd.system.files import remove_files


@dataclass(frozen=True)
class OpenJob:
    id: str
    generator: str
    order: Order
    seed: int
    date: float
    remote_job_id: str | None
    """The server's own id for it, once that is known. Its column is `ticket`."""
    size: Size | None = None


class OpenJobs:
    def __init__(self, state: StateDirectory, clock: Clock) -> None:
        self._clock = clock
        self._database = state.database
        self._spool = state.spool_dir

    async def load(self) -> list[OpenJob]:
        """Oldest first. Spooled files of any other job are removed."""
        select = "SELECT * FROM open_jobs ORDER BY time"
        jobs = await self._database.transact(lambda connection: [*map(job_from_row, connection.execute(select))])
        known = {job.id for job in jobs}
        await asyncio.to_thread(self._remove_spooled, lambda job_id: job_id not in known)
        return jobs

    async def add(self, job: Job) -> None:
        """Returns once it is stored. If the disk refuses, the job goes ahead all the same."""
        prompt, link = job.order.prompt, job.order.link
        chain = json.dumps([link.number, link.follows, *link.size, link.scene]) if link else None
        values = (
            job.id,
            self._clock.date(),
            job.generator.name,
            job.seed,
            prompt.text,
            prompt.id,
            prompt.description,
            chain,
            link.first_frame if link else None,
        )
        of_show = prompt.show, plan_as_json(prompt.plan), prompt.scene_id, prompt.running_order
        insert = "REPLACE INTO open_jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?, ?, ?, ?, ?)"
        self._database.write(insert, *values, *of_show, str(job.rung.size), key=("job", job.id))
        await self._database.settled()

    def set_remote_job_id(self, job_id: str, remote_job_id: str) -> None:
        update = "UPDATE open_jobs SET ticket = ? WHERE id = ?"
        self._database.write(update, remote_job_id, job_id, key=("remote job", job_id), expendable=True)

    def on_event(self, event: Event) -> None:
        """The next run must not take up a withdrawn job."""
        if isinstance(event, JobWithdrawn):
            self._delete_record(event.job_id)

    async def remove(self, job_id: str) -> None:
        """With its spooled files."""
        self._delete_record(job_id)
        await asyncio.to_thread(self._remove_spooled, lambda found: found == job_id)

    def _delete_record(self, job_id: str) -> None:
        self._database.write("DELETE FROM open_jobs WHERE id = ?", job_id, key=("job", job_id))

    def _remove_spooled(self, is_over: Callable[[str], bool]) -> None:
        """Blocks. What cannot be removed now goes at the next start."""
        with contextlib.suppress(OSError):
            named = ((path, OWN_NAME.fullmatch(path.name)) for path in self._spool.iterdir())
            remove_files(path for path, name in named if name and is_over(name[1]))


def job_from_row(row: sqlite3.Row) -> OpenJob:
    link = None
    if row["chain"]:
        number, follows, width, height, *scene = json.loads(row["chain"])
        link = ChainLink(
            number, follows, row["first_frame"], Size(width, height), scene[0] if scene else follows
        )  # Format 2 has no scene.
    of_show = {name: row[name] for name in ("show", "scene_id", "running_order")}
    prompt = Prompt(row["text"], row["prompt"], row["description"], plan=plan_from_json(row["plan"]), **of_show)
    order = Order(prompt, link)
    return OpenJob(
        row["id"], row["generator"], order, row["seed"], row["time"], row["ticket"], size_from_text(row["size"])
    )
