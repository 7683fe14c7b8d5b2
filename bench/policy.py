"""Input-to-air over a simulated day: one generator of 10.1 s clips in 8.7 s, a 60 s buffer, a prompt a minute."""

from statistics import median, quantiles

from bench.common import row, verdict
from tests.support.workload import a_day_of_prompts


def main() -> None:
    days = {
        "pass, but wait for the job and the clip": a_day_of_prompts(cutting=False),
        "streamd": a_day_of_prompts(cutting=True),
        "streamd, if each cancel takes 1 s": a_day_of_prompts(cutting=True, cancel_seconds=1),
    }
    for name, (waits, underruns) in days.items():
        row(name, f"p50 {median(waits):.1f} s, p95 {quantiles(waits, n=20)[-1]:.1f} s, {underruns} underruns")
    waiting, ours, slow_cancel = (median(waits) for waits, _ in days.values())
    verdict("median against waiting (simulated)", ours / waiting, "x", at_most=0.65)
    row("the same, if each cancel takes 1 s", f"{slow_cancel / waiting:.3g}x")
