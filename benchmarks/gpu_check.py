"""Check and time the GPU code, in at most 10 minutes: python benchmarks/gpu_check.py [--out FILE] [STAGE ...]

It runs from a checkout with only torch, Triton, Numba and NumPy, and times spconv and MinkowskiEngine if they import.
Each stage is a process with a time limit, and appends its results to FILE as lines of JSON; one that fails lets the
others go on. The exit status is 0 if all passed. Without a GPU the sizes are tiny, and no speed target applies.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

sys.path.extend(str(Path(__file__).parents[1] / folder) for folder in ("", "training"))

# Limits in seconds. The checks run together, and compile the kernels that the timed stages then reuse.
CHECKS = dict.fromkeys(["first_contact", "parity_5cm", "parity_2cm", "parity_other_networks", "graphs"], 240)
TIMINGS = {"step": 70, "loop_5cm": 70, "loop_2cm": 80, "peers": 70, "points": 60}
LIMITS_S = CHECKS | TIMINGS


def report(out, stage, results):
    line = json.dumps({"stage": stage} | results)
    with out.open("a") as file:
        file.write(line + "\n")
    print(line, flush=True)


def run_here(stage, out):
    """Whether no result has `passed` false."""
    import torch

    if not torch.cuda.is_available():
        os.environ["TRITON_INTERPRET"] = "1"  # read when a kernel is defined
    import gpu_stages

    passed = True
    for results in getattr(gpu_stages, stage)():
        report(out, stage, results)
        passed &= results.get("passed", True)
    return passed


def run_together(stages, out):
    """Whether all of them passed."""
    command, started, statuses = [sys.executable, __file__, "--in-this-process", "--out", out], time.monotonic(), []
    running = {stage: subprocess.Popen([*command, stage], start_new_session=True) for stage in stages}
    try:
        for stage, process in running.items():
            try:
                statuses.append("failed" if process.wait(started + LIMITS_S[stage] - time.monotonic()) else "passed")
            except subprocess.TimeoutExpired:
                statuses.append("timed out")
            report(out, stage, {"status": statuses[-1], "ended within, s": round(time.monotonic() - started, 1)})
    finally:
        for process in running.values():
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
    return all(status == "passed" for status in statuses)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"by default all: {', '.join(LIMITS_S)}")
    parser.add_argument("--out", type=Path, default=Path("gpu_check.jsonl"), metavar="FILE")
    parser.add_argument("--in-this-process", action="store_true", help="with no time limit, for a debugger or profiler")
    options = parser.parse_args(arguments)
    stages = options.stages or list(LIMITS_S)
    if unknown := set(stages) - set(LIMITS_S):
        parser.error(f"there is no stage {unknown.pop()}")
    if options.in_this_process:
        passed = [run_here(stage, options.out) for stage in stages]
    else:
        passed = [run_together([stage for stage in stages if stage in CHECKS], options.out)]
        passed += [run_together([stage], options.out) for stage in stages if stage in TIMINGS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
