"""The process of a `vllm-omni-local` generator: drives AsyncOmni, and spools its uint8 frames with no MP4 between."""

import asyncio
import contextlib
import os
import traceback
from typing import Any

from streamd.api import Video
from streamd.core.values.failures import FailureReason, JobFailed
from streamd.core.values.spec import COLD_DEADLINE_SECONDS
from streamd.generators import h3_request
from streamd.generators.local.messages import ABORTED, Abort, Failed, HeldUp, Load, Loaded, Made, Make, Rendered
from streamd.generators.local.output import describe, first_frame, hand_over
from streamd.generators.protocol import JobRequest
from streamd.h3 import rules as h3
from streamd.settings.generators.local import LocalOmniSettings
from streamd.system.connection import ChildDied, Connection, connect


class Engine:
    def __init__(self, load: Load, connection: Connection) -> None:
        self._settings: LocalOmniSettings = load.settings
        # As `vllm serve` does: CUDA does not survive a fork.
        os.environ.setdefault("VLLM_WORKER_MULTIPROC_METHOD", "spawn")
        # By default, several GPUs are shut down when a job takes 600 s. Our own deadline only aborts the job.
        longest_job = max(COLD_DEADLINE_SECONDS, self._settings.deadline_seconds or 0)
        os.environ.setdefault("VLLM_OMNI_DLO_DP_WAVE_TIMEOUT", f"{2 * longest_job:.0f}")
        from vllm_omni import AsyncOmni

        self._max_seconds = load.max_seconds
        self._connection = connection
        self._omni = AsyncOmni(model=self._settings.model, **self._settings.engine)
        self._renders: dict[str, asyncio.Task[Any]] = {}
        """Of the jobs that are still wanted, until each has been answered."""

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as jobs:
            while True:
                match await self._connection.receive():
                    case Make(request) as make:
                        render = self._renders[request.job_id] = asyncio.create_task(self._render(request))
                        jobs.create_task(self._answer(make, render))
                    case Abort(job_id) if job_id in self._renders:
                        self._renders.pop(job_id).cancel()  # That makes AsyncOmni abort the request.

    async def _answer(self, make: Make, render: asyncio.Task[Any]) -> None:
        job_id = make.request.job_id
        await asyncio.wait([render])
        if render.cancelled():
            await self._connection.send(Failed(job_id, ABORTED))
        elif error := render.exception():
            await self._connection.send(await self._failure(job_id, error))
        else:
            await self._connection.send(Rendered(job_id))
            await self._connection.send(await self._save(render.result(), make))
        self._renders.pop(job_id, None)

    async def _save(self, output: Any, make: Make) -> Made | Failed:
        while isinstance(reply := await asyncio.to_thread(self._hand_over, output, make), HeldUp):
            await self._connection.send(reply)
            await asyncio.sleep(reply.seconds)
            if reply.job_id not in self._renders:
                return Failed(reply.job_id, ABORTED)
        return reply

    async def _render(self, request: JobRequest) -> Any:
        from vllm_omni.inputs.data import OmniDiffusionSamplingParams

        sampling: dict[str, Any] = h3_request.sampling(self._settings, request)
        if self._settings.lora:
            from vllm_omni.entrypoints.openai.utils import parse_lora_request

            sampling["lora_request"], sampling["lora_scale"] = parse_lora_request(self._settings.lora.model_dump())
        params = OmniDiffusionSamplingParams(**sampling, extra_args=h3_request.extra_params(self._settings, request))
        prompt: dict[str, Any] = {"prompt": request.script}
        if image := first_frame(request):
            prompt["multi_modal_data"] = {"image": image}
        final = None
        async for output in self._omni.generate(prompt, request_id=request.job_id, sampling_params_list=[params]):
            final = output
        if final is None or not len(final.images):
            raise RuntimeError(getattr(final, "error", None) or "the engine gave no video")
        return final

    def _hand_over(self, output: Any, make: Make) -> Made | HeldUp | Failed:
        result, extras = output.images[0], output.multimodal_output or {}
        if not isinstance(result, bytes):  # With preencode_mp4 it is an MP4 already.
            rate = extras.get("audio_sample_rate", h3.SAMPLE_RATE)
            result = Video(result, fps=extras.get("fps", h3.FPS), sound=extras.get("audio"), sample_rate=rate)
        return hand_over(result, make, self._max_seconds, output.peak_memory_mb or None)

    async def _failure(self, job_id: str, error: BaseException) -> Failed:
        try:
            await self._omni.check_health()
        except Exception:
            # Naming no job makes the daemon replace this process, and with it the engine.
            return Failed(
                None, JobFailed(FailureReason.CRASHED, f"the engine died ({describe(error)}); starting another")
            )
        failure = JobFailed(FailureReason.SERVER_ERROR, f"the job failed in the engine: {describe(error)}")
        return Failed(job_id, h3_request.explain_refusal(str(error)[:300]) or failure)


async def main() -> None:
    connection = await connect()
    load: Load = await connection.receive()
    try:
        engine = Engine(load, connection)
    except Exception as error:
        traceback.print_exc()
        missing = isinstance(error, ModuleNotFoundError)
        fix = (
            "install streamd[omni], or set python to an interpreter that has it"
            if missing
            else "check model and engine"
        )
        await connection.send(
            Failed(None, JobFailed(FailureReason.CRASHED, f"cannot load vLLM-Omni ({describe(error)}); {fix}"))
        )
        return
    await connection.send(Loaded())
    await engine.serve()


if __name__ == "__main__":
    with contextlib.suppress(ChildDied):
        asyncio.run(main())
