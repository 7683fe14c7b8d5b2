"""A model in streamd's own process is loaded again when it goes wrong."""

from tests.support.channel import HEIGHT, SMALL, WIDTH, Channel, generator
from tests.support.paths import ROOT


def test_after_three_failures_three_duds_or_one_lack_of_memory(tmp_path):
    keys = {"function": "moody_model:make", "path": ROOT / "tests/support", "width": WIDTH, "height": HEIGHT}
    model = generator("python", frames=24, check_output=True, **keys)
    model += f'options = {{ seconds = 0, folder = "{tmp_path}" }}\n'
    with Channel(tmp_path, SMALL + "[buffer]\ntarget_seconds = 2\n" + model) as channel:
        channel.wait_for_kind("fresh")
        for count, fault in enumerate(["poison", "leak", "duds"], 1):
            (tmp_path / "next").write_text(fault)
            (tmp_path / "next").rename(tmp_path / "fault")
            status = channel.wait(
                lambda status, count=count: sum(bool(each["helped"]) for each in status["restarts"]) == count
            )
        poison, leak, duds = (each["cause"] for each in status["restarts"])
        assert ("CUDA error" in poison, "MemoryError" in leak, "a dud" in duds) == (True, True, True)
        failed = [line for line in channel.log.splitlines() if "job on python failed" in line]
        assert sum("CUDA error" in line for line in failed) >= 3
        assert sum("MemoryError" in line for line in failed) == 1
        assert "generator python: RuntimeError: CUDA error" in channel.log
