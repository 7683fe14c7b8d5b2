"""`streamd plan`."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from streamd.cli import main
from tests.support.channel import generator
from tests.support.shows import KITCHEN, show_table


def plan(directory, *flags):
    command = [sys.executable, "-m", "streamd", "plan", *map(str, flags)]
    return subprocess.run(command, cwd=directory, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.slow
def test_a_profile_gives_a_table_and_a_plot_around_the_fewest_servers_that_keep_up(tmp_path):
    lines = plan(
        tmp_path,
        "--profile",
        "fasth3-4xl20x",
        "--targets",
        "60,auto",
        "--days",
        0.05,
        "--fresh-share",
        1,
        "--plot",
        "plan.svg",
    ).splitlines()
    rows = {(line.split()[0], line.split()[1]): line.replace(" s", "").split()[2:] for line in lines[1:]}
    assert list(rows) == [(servers, target) for servers in "123" for target in ("60", "auto")]
    assert float(rows["1", "60"][1].rstrip("%")) == pytest.approx(58, abs=1.5)
    # A rerun stands in for a moment before some requested clips, which is no underrun.
    assert rows["2", "60"][:2] in (["0", "100.0%"], ["0", "99.9%"])
    plot = ElementTree.parse(tmp_path / "plan.svg")
    assert len(plot.findall(".//{*}circle")) == 4 * len(rows)
    assert "Simulated" in "".join(plot.getroot().itertext())


@pytest.mark.slow
def test_a_price_gives_the_spend_and_a_budget_limits_it_and_the_fresh_share(tmp_path):
    flags = "--profile", "fasth3-8xb300", "--servers", 1, "--targets", 30, "--days", 0.1, "--price-per-second", 0.04
    (free,) = json.loads(plan(tmp_path, *flags, "--json"))["plan"]
    (capped,) = json.loads(plan(tmp_path, *flags, "--budget", 345.6, "--json"))["plan"]
    assert (free["spend_per_day"], free["cost_per_fresh_minute"]) == pytest.approx((0.04 * 86_400, 2.4), rel=0.03)
    assert 0.88 * 345.6 <= capped["spend_per_day"] <= 345.6
    assert (capped["fresh_share"], capped["underruns_per_day"]) == (pytest.approx(0.093, abs=0.006), 0)


@pytest.mark.slow
def test_it_runs_the_review_and_the_shows_of_the_settings(tmp_path):
    settings = '[review]\nurl = "http://127.0.0.1:1"\napproval = true\nmax_held = 50\n'
    (tmp_path / "s.toml").write_text(settings + show_table(tmp_path, "kitchen", KITCHEN))
    flags = "--profile", "default", "--servers", "1", "--targets", "120", "--days", "0.01", "--json"
    result = CliRunner().invoke(main, ["plan", "--config", str(tmp_path / "s.toml"), *flags])
    assert "with its shows, each clip approved after 60 s" in result.stderr
    assert json.loads(result.stdout)["plan"][0]["fresh_share"] > 0.9


@pytest.mark.slow
def test_a_functions_jobs_are_not_cancelled_for_a_prompt(tmp_path):
    def wait(kind, **keys):
        (tmp_path / "s.toml").write_text(generator(kind, **keys))
        flags = "--profile", "h3-8xb300", "--servers", "1", "--targets", "120", "--days", "0.05", "--json"
        result = CliRunner().invoke(main, ["plan", "--config", str(tmp_path / "s.toml"), *flags])
        return json.loads(result.stdout)["plan"][0]["input_to_air_median_seconds"]

    assert wait("python", function="a:b") > wait("vllm-omni", url="http://127.0.0.1:1") + 2
