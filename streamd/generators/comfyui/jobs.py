"""Reads and cancels a job: through /api/jobs, or through the queue and the history on a server that lacks it."""

from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from streamd.generators.server_http import Reply, ServerHttp

OPEN_STATES = ("pending", "in_progress")


@dataclass(frozen=True)
class Record:
    status: str
    """One of OPEN_STATES, "completed", "failed" or "cancelled"."""
    outputs: dict[str, Any] = field(default_factory=dict)
    error: dict[str, Any] = field(default_factory=dict)


class Jobs:
    def __init__(self, http: ServerHttp) -> None:
        self._http = http
        self._lacks_jobs_route = False

    async def record(self, job_id: str) -> Record | None:
        """None if the server does not know the job."""
        if not self._lacks_jobs_route:
            reply = await self._http.send("GET", f"/api/jobs/{job_id}")
            if reply.status == HTTPStatus.NOT_FOUND and "error" in reply.body:
                return None
            if reply.status != HTTPStatus.NOT_FOUND:
                body = self._checked(reply).body
                return Record(str(body.get("status")), table(body.get("outputs")), table(body.get("execution_error")))
        record = await self._from_queue_or_history(job_id)
        self._lacks_jobs_route = True
        return record

    async def cancel(self, job_id: str) -> bool:
        """Returns whether the job has left the queue and the history."""
        if (record := await self.record(job_id)) and record.status in OPEN_STATES:
            if not self._lacks_jobs_route:
                await self._post(f"/api/jobs/{job_id}/cancel", {})
            elif record.status == "pending":
                await self._post("/queue", {"delete": [job_id]})
            else:  # Only while ours is the one that runs, because the oldest servers ignore the id.
                await self._post("/interrupt", {"prompt_id": job_id})
            record = await self.record(job_id)
        if record and record.status not in OPEN_STATES:
            await self._post("/history", {"delete": [job_id]})
        return not (record and record.status in OPEN_STATES)

    async def queue(self) -> dict[str, list[Any]]:
        """The entries in each of OPEN_STATES. An entry is a list with the job's id second, and its graph third."""
        body = self._checked(await self._http.send("GET", "/queue")).body
        return {
            state: [entry for entry in entries(body.get(key)) if isinstance(entry, list) and len(entry) > 2]
            for state, key in zip(OPEN_STATES, ("queue_pending", "queue_running"), strict=True)
        }

    async def _from_queue_or_history(self, job_id: str) -> Record | None:
        """In this order, since a job that ends between the two requests is then still found."""
        for state, queued in (await self.queue()).items():
            if any(entry[1] == job_id for entry in queued):
                return Record(state)
        reply = await self._http.send("GET", f"/history/{job_id}")
        if not (entry := table((reply if reply.is_ok else self._checked(reply)).body.get(job_id))):
            return None
        status = table(entry.get("status"))
        messages = {str(m[0]): m[1] for m in entries(status.get("messages")) if isinstance(m, list) and len(m) == 2}
        if status.get("status_str") != "error":
            return Record("completed", table(entry.get("outputs")))
        state = "cancelled" if "execution_interrupted" in messages else "failed"
        return Record(state, error=table(messages.get("execution_error")))

    async def _post(self, path: str, body: dict[str, Any]) -> None:
        if not (reply := await self._http.send("POST", path, json=body)).is_ok:
            self._checked(reply)

    def _checked(self, reply: Reply) -> Reply:
        if not self._http.unless_turned_away(reply).is_ok:
            raise self._http.failure(reply)
        return reply


def table(value: object) -> dict[str, Any]:
    """Custom nodes and proxies may put anything anywhere."""
    return value if isinstance(value, dict) else {}


def entries(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
