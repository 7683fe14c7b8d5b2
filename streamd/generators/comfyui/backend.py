"""How a job's steps map onto ComfyUI's routes."""

import asyncio
import hashlib
import io
import itertools
import uuid
from collections.abc import Callable
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urlencode

import aiohttp

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.core.values.progress import JobProgress
from streamd.generators.backend import Completed, RemoteBackend
from streamd.generators.comfyui import faults
from streamd.generators.comfyui.graph import FOLDER, graph_for
from streamd.generators.comfyui.jobs import OPEN_STATES, Jobs, Record, entries, table
from streamd.generators.comfyui.news import News
from streamd.generators.context import GeneratorContext
from streamd.generators.protocol import JobRequest
from streamd.generators.remote import RemoteGenerator
from streamd.generators.server_http import JOB_ID, LOST, Reply, ServerHttp
from streamd.h3.plan import Reference
from streamd.h3.rules import FPS
from streamd.settings.generators.servers import ComfySettings
from streamd.settings.workflow import Workflow

VIDEO_SUFFIXES = (".mp4", ".webm", ".mkv", ".mov", ".avi", ".gif", ".webp")


def comfyui_generator(name: str, settings: ComfySettings, context: GeneratorContext) -> RemoteGenerator:
    workflow = context.workflow
    assert workflow
    sizes = settings.listed_sizes or (workflow.size,)
    spec = replace(settings.spec(name), clip_seconds=workflow.frames / FPS, sizes=sizes)
    return RemoteGenerator(spec, ComfyBackend(name, settings, workflow, context), context)


class ComfyBackend(RemoteBackend):
    def __init__(self, name: str, settings: ComfySettings, workflow: Workflow, context: GeneratorContext) -> None:
        header = (settings.api_key_header, "") if settings.api_key_header else None
        self._http = ServerHttp(settings.url, context.api_key, context.clock, header)
        self._workflow = workflow
        self._jobs = Jobs(self._http)
        # The same in every run, because a job's steps go only to the client that queued it.
        self._client_id = uuid.uuid5(uuid.NAMESPACE_URL, f"{context.spool}#{name}").hex
        samplers = {each for each, node in workflow.graph.items() if "sampler" in node["class_type"].lower()}
        self._news = News(self._http, self._client_id, samplers or None)
        self._submitting = asyncio.Lock()

    async def submit(self, request: JobRequest) -> str:
        self._news.listen()
        async with self._submitting:  # Until a job is in the queue, nothing shows that its upload's name is taken.
            frame = await self._upload(request.first_frame) if request.first_frame else None
            references = [await self._upload_reference(file) for file in request.references]
            graph = graph_for(self._workflow, request, frame, references)
            body = {"prompt": graph, "prompt_id": _prompt_id(request), "client_id": self._client_id}
            reply = await self._http.submit("/prompt", json=body)
        if reply.status == HTTPStatus.BAD_REQUEST and reply.body:
            raise faults.refusal(reply.body, graph, self._http)
        job_id = str(self._answer(reply).body.get("prompt_id", ""))
        if not JOB_ID.fullmatch(job_id):
            raise JobFailed(FailureReason.BAD_OUTPUT, f"{self._http.url} did not answer with a job; is it ComfyUI?")
        if self._workflow.output in self._failed_outputs(reply):  # It runs whichever other outputs are valid.
            await self._jobs.cancel(job_id)
            raise faults.refusal(reply.body, graph, self._http)
        return job_id

    async def poll(self, remote_job_id: str) -> Completed | JobProgress:
        if not (record := await self._jobs.record(remote_job_id)):
            raise JobFailed(FailureReason.LOST, LOST)
        if record.status in OPEN_STATES:
            return self._news.progress_of(remote_job_id) or JobProgress(queued=record.status == "pending")
        if record.status != "completed":
            raise faults.failure_of(record, self._workflow.graph, self._http)
        return Completed(self._video_of(record))

    async def wait(self, remote_job_id: str, seconds: float, report: Callable[[JobProgress], None]) -> None:
        await self._news.wait(remote_job_id, seconds, report)

    async def fetch(self, location: str, destination: Path, max_bytes: int) -> None:
        async def explain(reply: Reply) -> JobFailed:
            return self._http.failure(reply)

        await self._http.download(location, destination, max_bytes, explain)

    async def cancel(self, remote_job_id: str) -> bool:
        return await self._jobs.cancel(remote_job_id)

    async def has(self, remote_job_id: str) -> bool:
        return await self._jobs.record(remote_job_id) is not None

    async def search(self, request: JobRequest, date: float) -> list[str]:
        return [job_id] if await self.has(job_id := _prompt_id(request)) else []

    async def examine(self) -> list[str]:
        if "system" not in self._answer(await self._http.send("GET", "/system_stats")).body:
            return [f"{self._http.url} does not answer as ComfyUI does; check the address"]
        classes = {}
        for name in dict.fromkeys(node["class_type"] for node in self._workflow.graph.values()):
            reply = self._answer(await self._http.send("GET", f"/object_info/{quote(name, safe='')}"))
            classes[name] = table(reply.body.get(name))
        return list(map(self._http.quoted, faults.missing_parts(self._workflow.graph, classes)))

    async def close(self) -> None:
        await self._news.close()
        await self._http.close()

    async def _upload(self, png: bytes) -> str:
        """No route deletes an upload, so this overwrites one that no job in the queue is waiting to read."""
        graphs = [table(entry[2]) for queued in (await self._jobs.queue()).values() for entry in queued]
        in_use = {str(table(table(node).get("inputs")).get("image")) for graph in graphs for node in graph.values()}
        names = (f"{self._client_id[:8]}-{number}.png" for number in itertools.count())
        name = next(name for name in names if f"{FOLDER}/{name}" not in in_use)
        return await self._store(png, name, "image/png", overwrite=True)

    async def _upload_reference(self, file: Reference) -> str:
        """It is named after its contents, so the server keeps one copy, and rewrites none that a job is reading."""
        digest = await asyncio.to_thread(hashlib.sha256, file.data)
        return await self._store(file.data, f"cast-{digest.hexdigest()[:16]}.{file.suffix}", file.media_type)

    async def _store(self, data: bytes, name: str, media_type: str, *, overwrite: bool = False) -> str:
        """The route takes any kind of file."""
        form = aiohttp.FormData({"subfolder": FOLDER, "overwrite": str(overwrite).lower()})
        form.add_field("image", io.BytesIO(data), filename=name, content_type=media_type)
        stored = self._answer(await self._http.send("POST", "/upload/image", data=form)).body
        return str(PurePosixPath(str(stored.get("subfolder", "")), str(stored.get("name", name))))

    def _answer(self, reply: Reply) -> Reply:
        """To a request that names no job."""
        if reply.status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED, HTTPStatus.NOT_IMPLEMENTED):
            raise JobFailed(FailureReason.REFUSED, f"{self._http.url} lacks ComfyUI's routes; check the address")
        if not reply.is_ok:
            raise self._http.failure(reply)
        return reply

    def _failed_outputs(self, reply: Reply) -> list[object]:
        faulty = table(reply.body.get("node_errors")).values()
        return [
            node for each in faulty for node in entries(table(each).get("dependent_outputs", [self._workflow.output]))
        ]

    def _video_of(self, record: Record) -> str:
        """Savers differ in the key that they list files under. Even an MP4 may be among the "images"."""
        saved = table(record.outputs.get(self._workflow.output))
        suffixes = (*VIDEO_SUFFIXES, ".png") if any(entries(saved.get("animated"))) else VIDEO_SUFFIXES
        for file in (table(entry) for listed in saved.values() for entry in entries(listed)):
            if str(file.get("filename")).lower().endswith(suffixes):
                return "/view?" + urlencode(
                    [(key, file[key]) for key in ("filename", "subfolder", "type") if key in file]
                )
        raise JobFailed(FailureReason.BAD_OUTPUT, f"node {self._workflow.output} saved no video; check output")


def _prompt_id(request: JobRequest) -> str:
    """Ours to choose, so that the job can be looked up if the server's answer is lost."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"streamd:{request.job_id}"))
