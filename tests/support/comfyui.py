"""A stand-in for ComfyUI's routes, and graphs to run on it. The contract tests hold it to a real server's behaviour.

Further words in a prompt: (oom) runs out of memory.
"""

import contextlib
import json
import uuid

from aiohttp import web

from tests.support.engine import STEPS, EngineJob, EngineServer

MODELS = {"UNETLoader": ("unet_name", ["h3.safetensors"]), "VAELoader": ("vae_name", ["h3_vae.safetensors"])}
OTHER_CLASSES = (
    *("MiniMaxH3ImageToVideo", "MiniMaxH3ReferenceToVideo", "RandomNoise", "SamplerCustomAdvanced", "VAEDecode"),
    *("CreateVideo", "SaveVideo", "VHS_VideoCombine", "EmptyImage", "RepeatImageBatch", "ImageBlur"),
    *("CLIPTextEncode", "KSampler", "VAEEncode", "WanImageToVideo"),
)
UPLOADS = {"LoadImage": "image", "LoadAudio": "audio"}


SECONDS_AS_FRAMES = "round(a * 24) + (5 - round(a * 24) % 17) % 17"


def node(class_type, title=None, **inputs):
    return {"class_type": class_type, "inputs": inputs, "_meta": {"title": title or class_type}}


def h3_graph():
    """As the official templates do, it has a subgraph, and feeds the H3 node through links from helper nodes."""
    links = {"prompt": ["2", 0], "width": ["3", 0], "height": ["3", 1], "length": ["7:9", 1], "first_frame": ["4", 0]}
    return {
        "1": node("SaveVideo", "Save Video", video=["7:6", 0], filename_prefix="video/h3", format="auto", codec="auto"),
        "2": node("PrimitiveStringMultiline", value="An example"),
        "3": node("ResolutionSelector", megapixels=0.4),
        "4": node("LoadImage", image="example.png"),
        "7:0": node("UNETLoader", unet_name="h3.safetensors"),
        "7:1": node("VAELoader", vae_name="h3_vae.safetensors"),
        "7:2": node("MiniMaxH3ImageToVideo", vae=["7:1", 0], **links),
        "7:3": node("RandomNoise", noise_seed=1),
        "7:4": node("SamplerCustomAdvanced", noise=["7:3", 0], guider=["7:0", 0], latent_image=["7:2", 1]),
        "7:5": node("VAEDecode", samples=["7:4", 0], vae=["7:1", 0]),
        "7:6": node("CreateVideo", images=["7:5", 0], fps=24),
        "7:9": node("ComfyMathExpression", expression=SECONDS_AS_FRAMES, **{"values.a": 5}),
    }


def wan_graph():
    return {
        "6": node("CLIPTextEncode", "Positive", text="An example"),
        "7": node("CLIPTextEncode", "Negative", text="blurry"),
        "8": node("WanImageToVideo", "Wan 2.2", positive=["6", 0], negative=["7", 0], width=224, height=128, length=81),
        "3": node("KSampler", seed=1, latent_image=["8", 2]),
        "9": node("VHS_VideoCombine", images=["3", 0], filename_prefix="wan"),
    }


def write_workflow(directory, graph=None):
    (path := directory / "workflow.json").write_text(json.dumps(graph or h3_graph(), indent=2))
    return str(path)


class ComfyServer(EngineServer):
    def __init__(self, *arguments, has_jobs_route=True, has_socket=True, **options):
        super().__init__(*arguments, **options)
        self.inputs, self.outputs, self.interrupts = {}, {}, []
        self._has_jobs_route, self._has_socket = has_jobs_route, has_socket
        self._sockets = {}

    def routes(self):
        jobs = [web.get("/api/jobs/{id}", self.job), web.post("/api/jobs/{id}/cancel", self.cancel)]
        return [
            web.post("/prompt", self.submit),
            web.get("/queue", self.queue),
            web.post("/queue", self.dequeue),
            web.post("/interrupt", self.interrupt),
            web.get("/history/{id}", self.history),
            web.post("/history", self.forget),
            web.get("/view", self.content),
            web.post("/upload/image", self.upload),
            web.get("/object_info/{name}", self.describe),
            web.get("/system_stats", self.health),
            *(jobs if self._has_jobs_route else []),
            *([web.get("/ws", self.socket)] if self._has_socket else []),
        ]

    def seconds_for(self, job):
        return 3 if "ImageBlur" in json.dumps(job.body) else super().seconds_for(job)

    async def health(self, request):
        return web.json_response({"system": {}, "devices": []})

    async def submit(self, request):
        if "Origin" in request.headers:
            return web.Response(status=403)
        graph, errors = (body := await request.json())["prompt"], {}
        for node_id, each in graph.items():
            if each["class_type"] not in (*MODELS, *UPLOADS, *OTHER_CLASSES):
                error = {"type": "missing_node_type", "extra_info": {"class_type": each["class_type"]}}
                if not self._has_jobs_route:
                    error = {"type": "invalid_prompt", "message": f"The node {each['class_type']} does not exist."}
                return web.json_response({"error": error, "node_errors": {}}, status=400)
            errors |= {node_id: {"errors": [fault]}} if (fault := self._fault(each)) else {}
        if errors:
            error = {"type": "prompt_outputs_failed_validation", "message": "No output is valid"}
            return web.json_response({"error": error, "node_errors": errors}, status=400)
        values = {key: value for each in graph.values() for key, value in each["inputs"].items()}
        texts = [str(each["inputs"].get("prompt", each["inputs"].get("text", ""))) for each in graph.values()]
        shape = (
            values.get("length") or values.get("amount") or values["batch_size"],
            values.get("width", 224),
            values.get("height", 128),
        )
        image = next(
            (self.inputs[n["inputs"]["image"]] for n in graph.values() if n["class_type"] == "LoadImage"), None
        )
        job_id = str(uuid.UUID(body["prompt_id"]) if "prompt_id" in body else uuid.uuid4())
        self.start(EngineJob(job_id, " ".join(texts), body), shape, image)
        return web.json_response({"prompt_id": job_id, "number": len(self.taken), "node_errors": {}})

    async def job(self, request):
        if not (job := self.jobs.get(request.match_info["id"])):
            return web.json_response({"error": "Job not found"}, status=404)
        status = {"queued": "pending", "running": "in_progress", "done": "completed"}.get(job.state, job.state)
        ending = {"outputs": self._outputs(job), "execution_error": self._error(job)}
        return web.json_response({"id": job.id, "status": status, **({} if job.is_open else ending)})

    async def cancel(self, request):
        job = self.jobs.get(request.match_info["id"])
        if was_open := bool(job and job.is_open):
            self._cancel(job)
        return web.json_response({"cancelled": was_open})

    async def queue(self, request):
        def listed(state):
            return [[0, job.id, job.body["prompt"], {}, []] for job in self.jobs.values() if job.state == state]

        return web.json_response({"queue_running": listed("running"), "queue_pending": listed("queued")})

    async def dequeue(self, request):
        for job in map(self.jobs.get, (await request.json())["delete"]):
            if job and job.state == "queued":
                self._cancel(job)
        return web.Response()

    async def interrupt(self, request):
        """As on the oldest servers, it stops whichever job is running."""
        self.interrupts.append(await request.json())
        for job in [job for job in self.jobs.values() if job.state == "running"]:
            self._cancel(job)
        return web.Response()

    async def history(self, request):
        if not (job := self.jobs.get(request.match_info["id"])) or job.is_open:
            return web.json_response({})
        event = {"done": "execution_success", "failed": "execution_error"}.get(job.state, "execution_interrupted")
        status = {"status_str": "success" if job.state == "done" else "error", "messages": [[event, self._error(job)]]}
        return web.json_response({job.id: {"outputs": self._outputs(job), "status": status}})

    async def forget(self, request):
        for job in map(self.jobs.get, (await request.json())["delete"]):
            if job and not job.is_open:
                del self.jobs[job.id]
        return web.Response()

    async def content(self, request):
        clip = self.outputs.get((request.query["subfolder"], request.query["filename"]))
        return web.Response(body=clip) if clip else web.Response(status=404)

    async def upload(self, request):
        form = await request.post()
        folder, name = form.get("subfolder", ""), form["image"].filename
        path, data = f"{folder}/{name}".lstrip("/"), form["image"].file.read()
        assert form.get("overwrite") == "true" or self.inputs.get(path, data) == data, "it would get a new name"
        self.inputs[path] = data
        return web.json_response({"name": name, "subfolder": folder, "type": "input"})

    async def describe(self, request):
        name, required = request.match_info["name"], {}
        if name in MODELS:
            key, files = MODELS[name]
            required = {key: [files, {}] if name == "UNETLoader" else ["COMBO", {"options": files}]}
        elif name in UPLOADS:
            required = {UPLOADS[name]: [[file for file in self.inputs if "/" not in file], {"image_upload": True}]}
        return web.json_response({name: {"input": {"required": required}}} if required or name in OTHER_CLASSES else {})

    async def socket(self, request):
        await (socket := web.WebSocketResponse()).prepare(request)
        self._sockets[request.query["clientId"]] = socket
        async for _ in socket:
            pass
        return socket

    async def stepped(self, job):
        for node_id, each in job.body["prompt"].items():
            if "Sampler" in each["class_type"]:
                await self._tell(job, "progress", value=job.step, max=STEPS, node=node_id)
            elif each["class_type"] == "VAEDecode":
                await self._tell(job, "progress", value=job.step, max=99, node=node_id)

    async def ended(self, job):
        await self._tell(job, "executing", node=None)

    async def _tell(self, job, kind, **data):
        if (socket := self._sockets.get(job.body.get("client_id"))) is not None:
            with contextlib.suppress(ConnectionError):
                await socket.send_bytes(b"\0\0\0\1 a preview")
                await socket.send_json({"type": kind, "data": {"prompt_id": job.id, **data}})

    def _cancel(self, job):
        if job.state == "queued":
            del self.jobs[job.id]
        self.stop(job)

    def _fault(self, each):
        kind, inputs = each["class_type"], each["inputs"]
        if kind in MODELS and (file := inputs[MODELS[kind][0]]) not in MODELS[kind][1]:
            return {"type": "value_not_in_list", "extra_info": {"received_value": file}}
        if kind in UPLOADS and (file := inputs[UPLOADS[kind]]) not in self.inputs:
            return {"type": "custom_validation_failed", "message": "It is not valid", "details": f"no file {file}"}
        if inputs.get("color", 0) > 0xFFFFFF:
            return {"type": "value_bigger_than_max", "message": "It is too large", "details": "color"}
        return None

    def _outputs(self, job):
        if job.state != "done":
            return {}
        node_id, saver = next(item for item in job.body["prompt"].items() if "filename_prefix" in item[1]["inputs"])
        folder, _, name = saver["inputs"]["filename_prefix"].rpartition("/")
        self.outputs[folder, f"{name}_00001_.mp4"] = job.clip
        file = {"filename": f"{name}_00001_.mp4", "subfolder": folder, "type": "output"}
        is_core = saver["class_type"] == "SaveVideo"
        return {node_id: {"images": [file], "animated": [True]} if is_core else {"text": ["x"], "gifs": [file]}}

    @staticmethod
    def _error(job):
        kind = "torch.OutOfMemoryError" if job.says("oom") else "RuntimeError"
        error = {"node_id": "7:4", "exception_type": kind, "exception_message": "the shapes\ndo not match"}
        return error if job.state == "failed" else {}
