"""The `diffusers` generator's settings, and where its weights go."""

import pytest

from streamd.cli.options import settings_from
from streamd.h3_diffusers.errors import CannotLoad
from streamd.h3_diffusers.memory import GIB, Weights, choose_offload, free_host_bytes
from streamd.settings.loading import BadSettings, validate

H3 = Weights(language_model=48 * GIB, transformer=62 * GIB, others=7 * GIB)
FULL_SIZE = 1344 * 768 * 124


def section(folder, **keys):
    return validate({"generators": [{"kind": "diffusers", **keys}]}, folder).generators[0]


@pytest.mark.parametrize(
    ("gpu", "host", "offload"), [(139, 16, "none"), (78, 120, "text_encoder"), (47, 250, "all"), (23, 250, "all")]
)
def test_as_little_is_offloaded_as_fits(gpu, host, offload):
    assert choose_offload(H3, FULL_SIZE, gpu * GIB, host * GIB) == offload


@pytest.mark.parametrize(("gpu", "host"), [(78, 32), (47, 120), (11, 250)])
def test_too_little_memory_is_refused_with_what_would_do(gpu, host):
    words = f"{gpu} GiB of GPU memory and {host} GiB of host memory are free, and it needs 124 and 0, or 76 and 55, or"
    with pytest.raises(CannotLoad, match=words):
        choose_offload(H3, FULL_SIZE, gpu * GIB, host * GIB)


def test_a_turbo_adapters_name_gives_the_steps_and_the_shift(tmp_path):
    turbo = section(tmp_path, lora={"path": "minimax_h3_fl2v_turbo_4step_v1.0_768p_bf16.safetensors"})
    assert (turbo.rules.steps, turbo.rules.flow_shift, turbo.lora.path.parent) == (4, 6, tmp_path)
    assert section(tmp_path, lora={"path": "watercolour.safetensors"}).rules.steps == 50


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"frames": 107}, "diffusers makes 5-15 s clips"),
        ({"frames": 362}, "up to 345"),
        ({"sizes": ["700x400"]}, "multiples of 32"),
        ({"device": "gpu"}, 'expected "cuda"'),
        ({"model": "./h3"}, "there is no folder"),
        ({"lora": {"path": "minimax_h3_ref2v_turbo_4step_v1.0.safetensors"}}, "use an fl2v one"),
    ],
)
def test_what_diffusers_would_refuse_is_refused_at_the_start(tmp_path, keys, words):
    with pytest.raises(BadSettings) as refusal:
        section(tmp_path, **keys)
    assert words in str(refusal.value.mistakes[0])


def test_the_flag_takes_a_name_or_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models" / "h3").mkdir(parents=True)
    models = [settings_from(diffusers=model).generators[0].model for model in ("example/h3", "models/h3")]
    assert models == ["example/h3", str(tmp_path / "models" / "h3")]
    with pytest.raises(BadSettings) as refusal:
        settings_from(diffusers="./nowhere")
    assert str(refusal.value.mistakes[0]).startswith("--diffusers: there is no folder")


def test_a_containers_limit_counts_as_the_hosts_memory(tmp_path):
    (limit := tmp_path / "memory.max").write_text("1000\n")
    assert free_host_bytes(limit) == 1000
    limit.write_text("max\n")
    assert free_host_bytes(limit) > 1000
