import pytest

from streamd.generators.h3_request import explain_refusal, sampling
from streamd.generators.protocol import JobRequest
from streamd.settings.generators.local import LocalOmniSettings

TURBO = "minimax_h3_fl2v_turbo_4step_v1.0_768p_bf16.safetensors"


@pytest.mark.parametrize(
    ("said", "advice"),
    [
        ("FastH3 V2 does not support per-request LoRA adapters", "LoRA"),
        ("MiniMax-H3 native LoRA supports T2VA requests only", "LoRA"),
        ("MiniMax-H3 native LoRA cannot be activated on a checkpoint that already pins base_schedule", "LoRA"),
        ("MiniMax-H3 Turbo dynamic LoRA does not support layerwise offload", "LoRA"),
        ("Incomplete MiniMax-H3 Turbo LoRA pairs: ['a']", "LoRA"),
        ("No supported LoRA modules found in the diffusion pipeline.", "LoRA"),
        ("LoRA rank of 999 exceeds max allowed rank of 512", "LoRA"),
        ("per-request lora is unavailable; drop the lora field", "LoRA"),
        (f"{TURBO} declares key_format='x', expected 'minimax-h3-diffusers'", "LoRA"),
        ("[Errno 2] No such file or directory: '/models/x/adapter_config.json'", "LoRA"),
        (f"{TURBO} is a 4-step artifact and requires num_inference_steps=4", "step count"),
        (f"{TURBO} requires audio_flow_shift=3", "flow shift"),
        ("FastH3 preview v1 distills ['t2va'] only, got task='fl2va'", "task"),
        ("MiniMax H3 step execution does not support the high-quality Cache-DiT profile (quality=high)", "quality"),
    ],
)
def test_a_refusal_is_not_retried_and_names_the_setting(said, advice):
    refusal = explain_refusal(said)
    assert (refusal.reason.permanent, advice in refusal.message.partition("(it said")[0]) == (True, True)


@pytest.mark.parametrize(
    "said",
    [
        "CUDA out of memory while loading the LoRA; only 2 GiB are free",
        "[Errno 5] Input/output error: '/models/lora/a.safetensors'",
        "EngineCore encountered an issue.",
        "Floral exploration cannot be decoded",
    ],
)
def test_a_fault_that_may_pass_is_no_refusal(said):
    assert explain_refusal(said) is None


@pytest.mark.parametrize("keys", [{"quality": "high"}, {"extra_params": {"quality": "high"}}])
def test_the_quality_is_a_field_of_its_own(keys):
    settings = LocalOmniSettings(kind="vllm-omni-local", **keys)
    assert sampling(settings, JobRequest("job", "A fox", "A fox", 1))["quality"] == "high"
