"""Work that is cut off in the middle of a request leaves the task's connection to its supervisor in order."""

import subprocess
import sys

import pytest

from tests.support.environments import airflow_python

# Airflow's own end of the connection talks to a supervisor that answers the key "slow" only when it is told to.
TASK = """
import contextlib, os, signal, socket, threading, time
import msgspec
from airflow.sdk.execution_time import comms, task_runner
from contrail.airflow.compat import supervisor

ours, theirs = socket.socketpair()
asked, has_slow_request, may_answer = [], threading.Event(), threading.Event()

def supervise():
    stream = theirs.makefile("rb")
    while length := stream.read(4):
        number, request, *_ = msgspec.msgpack.decode(stream.read(int.from_bytes(length, "big")))
        asked.append(request["key"])
        if request["key"] == "slow":
            has_slow_request.set()
            may_answer.wait()
        value = {"type": "VariableResult", "key": request["key"], "value": "x" * 500_000}
        answer = msgspec.msgpack.encode([number, value, None])
        theirs.sendall(len(answer).to_bytes(4, "big") + answer)

def ask(key):
    return task_runner.SUPERVISOR_COMMS.send(comms.GetVariable(key=key)).key

def extractor():
    assert ask("first") == "first"
    ask("slow")
    time.sleep(0.1)
    ask("too late")

def out_of_time_during_the_slow_request(seconds, function):
    threading.Thread(target=function, daemon=True).start()
    has_slow_request.wait()
    threading.Timer(0.2, may_answer.set).start()
    raise TimeoutError

def in_a_thread():
    supervisor.time_limit.within = out_of_time_during_the_slow_request
    with contextlib.suppress(TimeoutError):
        supervisor.within(1, extractor)

def in_a_fork(function):
    pid = os.fork()
    if not pid:
        function()
        os._exit(0)
    has_slow_request.wait()
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    may_answer.set()

threading.Thread(target=supervise, daemon=True).start()
task_runner.SUPERVISOR_COMMS = comms.CommsDecoder(socket=ours)
supervisor.attach()
ask("warm")
for cut_off in (in_a_thread, lambda: supervisor.isolate(in_a_fork, extractor)):
    asked.clear(), has_slow_request.clear(), may_answer.clear()
    cut_off()
    assert ask("task") == "task"
    time.sleep(0.3)
    assert asked == ["first", "slow", "task"], asked
"""


@pytest.mark.parametrize("version", ["newest", "3.1.8"])
def test_the_task_gets_its_own_answers(version, request):
    if version != "newest" and not request.config.getoption("platform"):
        pytest.skip("runs with --platform")
    python = sys.executable if version == "newest" else airflow_python(version)
    result = subprocess.run([python, "-c", TASK], capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
