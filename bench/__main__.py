"""`python -m bench [NAME ...]` runs the named benchmarks, or all that need no GPU but `night`, which takes an hour."""

import importlib
import os
import platform
import sys

ON_A_CPU = ("encode", "prepare", "playout", "watch", "pool", "fanout", "latency", "crowd", "steer", "policy")
ON_A_CPU += ("forecast", "motion", "slow", "auto", "restart", "depth", "busy", "scale", "costly", "soak")
ON_A_CPU += ("wait", "bits", "kinds", "budget", "shows", "review", "chat", "start", "holes", "sizes", "scalers")
# This adds a network interface, so it comes last.
ON_A_CPU += ("links",)
NAMES = (*ON_A_CPU, "night", "tensors", "switches", "gpu")

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"no benchmark is called {', '.join(unknown)}; choose from {', '.join(NAMES)}")
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for name in sys.argv[1:] or ON_A_CPU:
    module = importlib.import_module(f"bench.{name}")
    print(f"\n== {name}: {module.__doc__.splitlines()[0]}", flush=True)
    module.main()
