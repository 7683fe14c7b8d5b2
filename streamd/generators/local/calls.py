"""In a generator's process: calls the function for each job, and answers its checkpoints."""

import contextlib
import gc
import io
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from PIL import Image

from streamd.api import Request, Video
from streamd.core.values.failures import FailureReason, JobFailed
from streamd.generators.local.messages import (
    ABORTED,
    Abort,
    Checkpoints,
    Failed,
    HeldUp,
    Made,
    Make,
    Paused,
    Playable,
    Running,
)
from streamd.generators.local.output import describe, first_frame, hand_over, unusable
from streamd.generators.local.piece_times import Arrival, PieceTimes
from streamd.media.size import Size
from streamd.prepare.errors import BadFootage
from streamd.prepare.pieces import Pieces, PieceWriter
from streamd.settings.generators.local import FunctionSettings
from streamd.system.connection import BlockingConnection


class JobStopped(BaseException):
    """Raised at a checkpoint. It is no Exception, so that a function's own error handling lets it pass."""


@dataclass(eq=False)
class _Job:
    make: Make
    size: Size
    aborted: bool = False
    gave_way: bool = False
    is_playable: bool = False
    is_running: bool = True
    paused_seconds: float = 0
    last_checkpoint: float = field(default_factory=time.monotonic)
    longest_gap: float | None = None
    gaps: float = 0
    squared_gaps: float = 0
    lock: threading.RLock = field(default_factory=threading.RLock)
    """While one of the function's threads is paused at a checkpoint, its others stop at theirs."""

    @property
    def id(self) -> str:
        return self.make.request.job_id

    def now(self) -> float:
        """Its clock stands still while it is paused."""
        return time.monotonic() - self.paused_seconds

    def note_gap(self) -> None:
        before, self.last_checkpoint = self.last_checkpoint, self.now()
        gap = self.last_checkpoint - before
        self.longest_gap = max(self.longest_gap or 0, gap)
        self.gaps += gap
        self.squared_gaps += gap**2


class Calls:
    def __init__(
        self,
        function: Callable[[Request], object],
        settings: FunctionSettings,
        max_seconds: float,
        connection: BlockingConnection,
    ) -> None:
        self._function = function
        self._settings = settings
        self._max_seconds = max_seconds
        self._connection = connection
        # The daemon sends at most one ambient job and one requested one.
        self._waiting: deque[Make] = deque()
        self._begun: dict[str, _Job] = {}
        self._has_checkpoints = self._is_warm = False
        self._piece_times = PieceTimes(settings.frames)

    def serve(self) -> None:
        while True:
            self._read_messages(None if self._waiting else self._connection.receive())
            if self._waiting:
                self._run(self._waiting.popleft())

    def _read_messages(self, message: Make | Abort | None = None) -> None:
        while message := message or self._connection.poll():
            if isinstance(message, Make):
                self._waiting.append(message)
            elif job := self._begun.get(message.job_id):
                job.aborted = True
            elif make := next((each for each in self._waiting if each.request.job_id == message.job_id), None):
                self._waiting.remove(make)
                self._connection.send(Failed(message.job_id, ABORTED))
            message = None

    def _run(self, make: Make, paused: _Job | None = None) -> None:
        job = self._begun[make.request.job_id] = _Job(make, make.request.size or self._settings.size)
        self._connection.send(Running(job.id))
        reply = self._call(job)
        job.is_running = False
        del self._begun[job.id]
        if isinstance(reply, Made):
            self._report_checkpoints(job)
        elif job.aborted:
            reply = Failed(job.id, ABORTED, job.gave_way)
        elif paused and reply.failure.is_out_of_memory:
            paused.aborted = paused.gave_way = True
            if not job.is_playable:  # Otherwise some of it may have aired, and another try would not go on from there.
                self._waiting.appendleft(make)
                return
        if job.gave_way:
            _free_memory()
        self._connection.send(reply)

    def _call(self, job: _Job) -> Made | Failed:
        try:
            result = self._function(self._request(job))
            if isinstance(result, Iterator):
                return self._take_pieces(result, job)
            while isinstance(reply := hand_over(result, job.make, self._max_seconds, _peak_gpu_megabytes()), HeldUp):
                self._connection.send(reply)
                time.sleep(reply.seconds)
                self._stop_if_aborted(job)
        except JobStopped:
            return Failed(job.id, ABORTED)
        except BadFootage as error:
            return unusable(job.id, error)
        except Exception as error:
            traceback.print_exc()
            cause = f"{self._settings.label} raised {describe(error)}"
            return Failed(job.id, JobFailed(FailureReason.SERVER_ERROR, cause))
        return reply

    def _request(self, job: _Job) -> Request:
        request, image = job.make.request, first_frame(job.make.request)
        pictures = (file.data for file in request.references if file.kind == "image")
        return Request(
            prompt=request.script,
            idea=request.idea,
            seed=request.seed,
            width=job.size.width,
            height=job.size.height,
            frames=self._settings.frames,
            output_path=job.make.file,
            first_frame=None if image is None else np.array(image),
            options=self._settings.request_options,
            reference_images=[np.array(Image.open(io.BytesIO(picture))) for picture in pictures],
            reference_audio=[file.data for file in request.references if file.kind == "audio"],
            checkpoint=partial(self._checkpoint, job),
        )

    def _take_pieces(self, pieces: Iterator[object], job: _Job) -> Made:
        arrivals: list[Arrival] = []
        with contextlib.ExitStack() as stack:
            stack.callback(getattr(pieces, "close", lambda: None))
            writer = PieceWriter(stack.enter_context(job.make.pieces.open()), self._max_seconds)
            for piece in pieces:
                writer.write(video := piece if isinstance(piece, Video) else Video(piece))
                arrivals.append(Arrival(writer.seconds, job.now()))
                self._stop_if_aborted(job)
                if not job.is_playable and (frames := self._piece_times.expected_frames):
                    seconds = frames / video.fps
                    has_all_sound = not writer.sound_seconds or writer.sound_seconds >= seconds or video.sound is None
                    if self._piece_times.is_in_time(job.size, arrivals, seconds, has_all_sound=has_all_sound):
                        job.is_playable = True
                        self._connection.send(Playable(job.id, Pieces(job.make.pieces, frames)))
        if not arrivals:
            raise BadFootage("it yielded no piece; in a function that yields, yield the clip and do not return it")
        self._piece_times.record(job.size, [*arrivals, Arrival(writer.seconds, job.now())], writer.frames)
        return Made(job.id, Pieces(job.make.pieces), _peak_gpu_megabytes())

    def _checkpoint(self, job: _Job) -> None:
        with job.lock:
            if not job.is_running:
                return  # A hook that a paused or earlier job left on the model.
            job.note_gap()
            if not self._has_checkpoints:
                self._has_checkpoints = True
                self._connection.send(Checkpoints(job.longest_gap))
            self._stop_if_aborted(job)
            may_pause = self._settings.reentrant and not job.make.request.awaited
            if may_pause and (requested := next((each for each in self._waiting if each.request.awaited), None)):
                self._pause(job, requested)

    def _pause(self, job: _Job, requested: Make) -> None:
        self._waiting.remove(requested)
        self._connection.send(Paused(job.id))
        job.is_running, since = False, time.monotonic()
        self._run(requested, job)
        job.is_running = True
        job.paused_seconds += time.monotonic() - since
        self._connection.send(Running(job.id))
        self._stop_if_aborted(job)

    def _stop_if_aborted(self, job: _Job) -> None:
        self._read_messages()
        if job.aborted:
            raise JobStopped

    def _report_checkpoints(self, job: _Job) -> None:
        if job.longest_gap is not None:
            job.note_gap()
        self._has_checkpoints = job.longest_gap is not None
        # The first job's gaps include compiling.
        wait = job.squared_gaps / job.gaps / 2 if job.gaps and self._is_warm else 0
        self._is_warm = self._is_warm or not self._begun
        self._connection.send(Checkpoints(job.longest_gap, wait))


def _free_memory() -> None:
    gc.collect()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.empty_cache()


def _peak_gpu_megabytes() -> float | None:
    torch = sys.modules.get("torch")
    return torch.cuda.max_memory_reserved() / 2**20 if torch and torch.cuda.is_initialized() else None
