"""How long torch's threads spin. Speed is measured by benchmarks/training_busy.py."""

import os
import subprocess
import sys

import pytest

SPINNING = """
import time, torch  # before scan2part, as in a notebook
from scan2part_training.engines import threads
from scan2part_training.loop import Schedule, fit
from tests.training.scenes import sample, task

def spinning_s():
    "The CPU time that the other threads take after each of many small operations."
    x = torch.ones(1 << 17)
    started = time.process_time() - time.thread_time()
    for _ in range(20):
        x.neg_()
        time.sleep(0.02)
    return time.process_time() - time.thread_time() - started

def validate():
    time.sleep(1)  # for the watcher to notice
    print(spinning_s())
    return {}

torch.set_num_threads(2)
threads.BUSY_SHARE, threads.SHORTEST_HOLD_S = -1, 60  # always busy
learner = task([sample(0)])
learner.validate = validate
fit(learner, Schedule(1, 0.01))
time.sleep(0.2)
print(spinning_s())
"""


@pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs Linux and two cores")
def test_threads_stop_spinning_while_training_on_a_busy_machine_and_spin_again_afterwards():
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    done = subprocess.run([sys.executable, "-c", SPINNING], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    during_s, after_s = map(float, done.stdout.split())
    assert during_s < after_s / 4
