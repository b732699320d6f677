"""Jobs on real helper processes. Each script runs in a process of its own, beside a module of jobs."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

JOBS = """
import os, time
from functools import partial
from pathlib import Path
from shoal.runtime.workers import start_workers

def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)

def job(caller, in_helper, number, workers):
    "The caller holds its task until a helper has begun one."
    if os.getpid() == caller:
        until(lambda: workers.interrupted.is_set() or Path("begun").exists())
    else:
        Path("begun").touch()
        in_helper()
    return number, os.getpid() == caller

def spread(in_helper, n_jobs=2, n_tasks=6):
    def job_for(number):
        return partial(job, os.getpid(), in_helper, number)

    Path("begun").unlink(missing_ok=True)
    with start_workers(n_jobs) as workers:
        numbers, here = zip(*workers.spread("", job_for, range(n_tasks)))
    assert numbers == tuple(range(n_tasks))
    return here, workers.interrupted.is_set()
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc and sends signals")


@pytest.fixture
def start(tmp_path):
    (tmp_path / "jobs.py").write_text(JOBS)
    started = []

    def start(script):
        command = [sys.executable, "-c", f"from jobs import *\n{script}"]
        started.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, start_new_session=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.stderr.close()


def assert_passes(process):
    errors = process.communicate(timeout=100)[1].decode()
    assert (process.returncode, errors) == (0, "")


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def alive_in_session(leader):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, _, session, *_ = path.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if int(session) == leader and state != "Z":
            found.append(path.parent.name)
    return found


def test_the_caller_and_the_helpers_share_the_jobs(start):
    assert_passes(start("for n_jobs in 2, 3, 2: assert set(spread(int, n_jobs)[0]) == {True, False}"))


def test_jobs_are_built_only_when_they_can_run(start):
    script = """
built, seen = [], []
def job_for(number):
    built.append(number)
    return partial(job, os.getpid(), partial(time.sleep, 2), number) if number else partial(first)
def first(workers):
    until(Path("begun").exists)
    time.sleep(0.3)
    seen.extend(built)
with start_workers(2) as workers:
    workers.spread("", job_for, range(30))
assert set(seen) == {0, 1}, seen
"""
    assert_passes(start(script))


def test_the_jobs_of_a_dead_helper_run_here_and_the_next_fit_has_a_new_one(start):
    assert_passes(start("assert all(spread(partial(os._exit, 1))[0])\nassert not all(spread(int)[0])"))


def test_jobs_that_cannot_be_sent_run_here(start):
    script = """
class Unsendable:
    def __reduce__(self):
        Path("begun").touch()
        raise TypeError
assert all(spread(Unsendable())[0])
"""
    assert_passes(start(script))


@on_linux
def test_ctrl_c_does_not_wait_for_a_helper(start, tmp_path):
    script = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
here, interrupted = spread(partial(time.sleep, 1000))
assert all(here) and interrupted
"""
    process = start(script)
    assert eventually((tmp_path / "begun").exists)
    os.killpg(process.pid, signal.SIGINT)
    assert_passes(process)


@on_linux
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
@pytest.mark.parametrize("busy", [True, False])
def test_nothing_outlives_a_killed_parent(start, tmp_path, name, busy):
    work = "spread(partial(time.sleep, 1000))" if busy else "spread(int); Path('idle').touch(); time.sleep(1000)"
    process = start(work)
    assert eventually((tmp_path / ("begun" if busy else "idle")).exists)

    def semaphores():
        return list(Path("/dev/shm").glob(f"sem.loky-{process.pid}-*"))

    assert semaphores()
    assert len(alive_in_session(process.pid)) >= 3
    process.send_signal(getattr(signal, name))
    process.communicate(timeout=20)  # all of them hold its standard error open
    assert eventually(lambda: not alive_in_session(process.pid))
    assert not semaphores()
