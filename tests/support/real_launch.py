"""Takes launch lines through vLLM-Omni's own command line and configuration, as far as that goes without weights.

Its argument is a JSON file of named launches: each is the words after `vllm`, or the keywords for AsyncOmni. It
replaces each with what the engine would be started with. `make test-omni` installs what it needs.
"""

import json
import os
import sys
from pathlib import Path

os.environ |= {"HF_HUB_OFFLINE": "1", "VLLM_NO_USAGE_STATS": "1", "VLLM_TARGET_DEVICE": "cpu"}

from vllm_omni.config.config_factory import StageConfigFactory
from vllm_omni.diffusion.data import OmniDiffusionConfig
from vllm_omni.diffusion.models.minimax_h3.fasth3_checkpoint import FastH3CheckpointSpec
from vllm_omni.entrypoints import utils
from vllm_omni.entrypoints.cli import main, serve


def keywords_of(words):
    keywords = {}

    async def in_place_of_serving(arguments):
        keywords.update(arguments.get_explicit_kwargs_dict(), model=arguments.model)

    serve.omni_run_server, sys.argv = in_place_of_serving, ["vllm", *words]
    main.main()
    return keywords


def configuration(launch):
    keywords = keywords_of(launch) if isinstance(launch, list) else launch
    model, trusted = keywords.pop("model"), keywords.pop("trust_remote_code", None)
    timeouts = [keywords.pop("init_timeout", 600), keywords.pop("stage_init_timeout", 300)]
    overrides = utils.prepare_stage_config_inputs(model, keywords, trust_remote_code=trusted).kwargs
    (stage,) = StageConfigFactory.create_default_diffusion(overrides)
    engine = {key: value for key, value in stage["engine_args"].items() if key != "model_stage"}
    config = OmniDiffusionConfig.from_kwargs(**engine)
    if "V2" in model:
        FastH3CheckpointSpec.check_serving_contract(None, partition=config.task_type, od_config=config)
    return {
        "trust_remote_code": config.trust_remote_code,
        "task_type": config.task_type,
        "gpus": config.num_gpus,
        "copies": config.parallel_config.data_parallel_size,
        "vae_gpus": config.parallel_config.vae_patch_parallel_size,
        "seconds_to_load": min(timeouts),
    }


if __name__ == "__main__":
    file = Path(sys.argv[1])
    file.write_text(json.dumps({name: configuration(launch) for name, launch in json.loads(file.read_text()).items()}))
