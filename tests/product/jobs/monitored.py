"""The probe's monitor beside a rank that makes no call, with a stand-in for PyTorch and a clock of its own."""

import os
import sys
import tempfile
import threading
import time
from unittest import mock

for name in ("", ".distributed", ".optim", ".optim.optimizer"):
    sys.modules["torch" + name] = mock.MagicMock()
os.environ["FAULTLINE_DUMP_PREFIX"] = "flight/rank_"

from faultline_probe.monitor import Monitor
from faultline_probe.progress import Progress


def spin():
    until = time.thread_time() + 0.3
    while time.thread_time() < until:
        pass


def is_polling_work():
    """Polling gives the interpreter's lock up and takes it back all the time."""
    done = threading.Event()

    def poll():
        while not done.is_set():
            os.path.exists("a file that never comes")

    thread = threading.Thread(target=poll)
    thread.start()
    sys.setswitchinterval(1e-3)
    answers = [Progress._computes_natively(thread.ident) for _ in range(60)]
    done.set()
    return sum(answers) > 10


def dump():
    spin()
    return b"a large dump" * 100_000


def write():
    with tempfile.TemporaryFile() as file:
        file.write(bytes(1 << 20))


def look():
    start = time.monotonic()

    def say(when, seconds, work=None):
        if work is not None:
            thread = threading.Thread(target=work)
            thread.start()
            thread.join()
        monitor._look(start + seconds)
        print(f"{when}: {'busy' if marks.set_excused.call_args.args[0] else 'idle'}")

    monitor._look(start)
    monitor._look(start + 3)
    say("after a dump", 6)
    say("after a busy loop", 7, spin)
    say("after the job's work", 8, write)
    marks.phase, marks.phases_begun = b"checkpoint", 1
    say("as a save begins", 10)
    say("while it writes", 30, write)
    say("once it is stuck", 40, spin)
    del os.environ["FAULTLINE_DUMP_PREFIX"]
    monitor.__init__(mock.Mock(), recorder, marks, 0, False)
    marks.phase = b"training"
    for seconds in range(41, 50):
        monitor._look(start + seconds)
        with tempfile.TemporaryFile() as file:
            thread = threading.Thread(
                target=os.write, args=(file.fileno(), bytes(30_000))
            )
            thread.start()
            thread.join()
    say("while it writes slowly, with no place for a dump", 50)
    print(f"while it polls: {'busy' if is_polling_work() else 'idle'}")


sys.modules["torch"]._C._distributed_c10d._dump_fr_trace = dump
marks = mock.Mock(phase=b"training", phases_begun=0, steps=1)
recorder = mock.Mock(calls=0, is_waiting=False, program_thread=threading.get_ident())
monitor = Monitor(mock.Mock(), recorder, marks, 0, False)
watcher = threading.Thread(target=look)
watcher.start()
watcher.join()
