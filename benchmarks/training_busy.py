"""Training beside one busy process for each core, against training on an idle machine, with default thread settings.

    python -m benchmarks.training_busy HOME [--epochs 4] [--tries 2]

HOME is a scratch folder. Run it on an otherwise idle machine. Times are those of the epochs, without the first, as the
run records them. "Always spinning" is torch's own behaviour.
"""

import argparse
import os
import subprocess
import sys
import uuid
from contextlib import contextmanager

from scan2part_core.config.home import Home
from scan2part_training.runs import train

FROM_PYTHON = """
import sys, torch
from scan2part_training import runs
from scan2part_training.engines import threads
{change}
runs.train(sys.argv[3], sys.argv[1])
"""
ROUTES = {
    "command line": ["-m", "scan2part_pipelines", "train"],
    "Python, torch imported first": ["-c", FROM_PYTHON.format(change="")],
    "always spinning": ["-c", FROM_PYTHON.format(change="threads.BUSY_SHARE = float('inf')")],
}
DEFAULTS = {name: value for name, value in os.environ.items() if "OMP_" not in name and "_NUM_THREADS" not in name}


def python(*words):
    done = subprocess.run([sys.executable, *map(str, words)], env=DEFAULTS, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)


@contextmanager
def busy_processes(count):
    loop = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(10**6))"
    processes = [subprocess.Popen([sys.executable, "-c", loop]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def epochs_s(home, route, epochs, busy):
    name = f"run_{uuid.uuid4().hex}"
    home.update("experiments", name, preset="demo", device="cpu", epochs=epochs)
    with busy_processes(busy):
        python(*ROUTES[route], name, "--home", home.path)
    return sum(epoch["seconds"] for epoch in train(home, name).curves[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Home.at)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--tries", type=int, default=2)
    options, cores = parser.parse_args(), len(os.sched_getaffinity(0))
    if not options.home.settings_file.exists():
        python("-m", "scan2part_pipelines", "demo", "--no-train", "--scenes", 10, "--home", options.home.path)
    idle_s = {}
    for route in ROUTES:
        idle_s[route] = min(epochs_s(options.home, route, options.epochs, 0) for _ in range(options.tries))
        busy_s = epochs_s(options.home, route, options.epochs, cores)
        print(f"{route}: idle {idle_s[route]:.1f} s, busy {busy_s:.1f} s: {busy_s / idle_s[route]:.1f}x", flush=True)
    spinning_s = idle_s.pop("always spinning")
    print(f"Idle, against always spinning: {max(idle_s.values()) / spinning_s - 1:+.0%}")
    print("The targets are at most 2.5x, and at most +10%.")


if __name__ == "__main__":
    main()
