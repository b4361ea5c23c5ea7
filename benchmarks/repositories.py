"""How long a trial takes to start and to end when its setup has left 30,000 files, with overlays and with copies."""

import asyncio
import os
import statistics
import tempfile
import time

from steelyard import graders
from steelyard.core.case import Case
from steelyard.core.options import Options
from steelyard.environments.changes import settle
from steelyard.runs.workspaces import Workspaces

SETUP = """for p in $(seq 300); do
    mkdir -p node_modules/$p
    for f in $(seq 100); do echo x > node_modules/$p/$f.js; done
done"""


async def measure(options: Options, trials: int) -> None:
    """Print the median seconds up to the end of a first command, and from there until the trial is gone."""
    case = Case("a", "Nothing.", [graders.build("contains", "done")], setup=SETUP)
    workspaces = Workspaces([case], options, [])
    backend = await workspaces.prepare()
    starts = []
    ends = []
    for _ in range(trials):
        began = time.perf_counter()
        async with workspaces.open(case) as workspace:
            done = await workspace.run(["cat", "node_modules/300/100.js"])
            assert done.stdout == "x\n", done
            started = time.perf_counter()
            settle(workspace)
        starts.append(started - began)
        ends.append(time.perf_counter() - started)
    start = statistics.median(starts)
    end = statistics.median(ends)
    print(f"{backend}: first start {starts[0]:.2f} s, start {start:.2f} s, end {end:.2f} s", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        asyncio.run(measure(Options(), trials=5))
        asyncio.run(measure(Options(sandbox=False), trials=5))
