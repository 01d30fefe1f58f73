"""What the tests with a real PyTorch share."""

import functools
import os
import signal
import subprocess
import time
import uuid
from pathlib import Path

from program import PROGRAM, SOURCE, ProgramTest

TRAIN = SOURCE / "examples/pytorch/train.py"
SCRIPTS = Path(__file__).parent / "jobs"


@functools.cache
def has_pytorch():
    look = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('torch'))"
    return subprocess.run(["python3", "-c", look], check=False).returncode == 0


class PyTorchTest(ProgramTest):
    def setUp(self):
        super().setUp()
        # Every process of the test inherits it, so those that are left can be found.
        self.mark = f"FAULTLINE_TEST_{uuid.uuid4().hex}"
        self.environment = os.environ | {
            self.mark: "1",
            "GLOO_SOCKET_IFNAME": "lo",
            "OMP_NUM_THREADS": "1",
        }

    def need_pytorch(self):
        if not has_pytorch():
            self.skipTest("python3 has no PyTorch; scripts/with-pytorch brings one")

    def eventually(self, holds, what):
        give_up_at = time.monotonic() + 300
        while not holds():
            self.assertLess(time.monotonic(), give_up_at, what())
            time.sleep(0.05)

    def processes_left(self):
        left = []
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                if self.mark.encode() in (folder / "environ").read_bytes():
                    left.append(int(folder.name))
            except OSError:
                continue
        return left

    def start(self, *arguments):
        with (
            open(self.folder / "stdout", "w") as out,
            open(self.folder / "stderr", "w") as errors,
        ):
            process = subprocess.Popen(
                [PROGRAM, *map(str, arguments)],
                cwd=self.folder,
                env=self.environment,
                stdout=out,
                stderr=errors,
            )
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def errors(self):
        return (self.folder / "stderr").read_text(errors="replace")

    def run_until(self, text, *arguments):
        """Runs until it has said that or has ended, however slow the machine. Returns the stored result."""
        process = self.start(arguments[0], "--out", "out", *arguments[1:])
        self.eventually(
            lambda: text in self.errors() or process.poll() is not None, self.errors
        )
        if "raised H1" in text:
            # For the stacks and the dumps, which follow a diagnosis.
            for _ in range(40):
                time.sleep(0.1 if process.poll() is None else 0)
        process.send_signal(signal.SIGINT)
        process.wait()
        self.assertEqual(self.processes_left(), [])
        self.assertTrue((self.folder / "out/result.json").exists(), self.errors())
        return self.read_json("out/result.json")

    def scenario(self, command, *faults, ranks=4, **more):
        return self.write(
            "scenario.yaml",
            {
                "duration": "5min",
                "cluster": {"nodes": ranks, "gpus_per_node": 1},
                "workload": {
                    "command": command
                    if isinstance(command, str)
                    else [str(word) for word in command]
                },
                "faults": list(faults),
                "detectors": [{"name": "faultline", "hang_after": "8s"}],
            }
            | more,
        )

    def only_diagnosis(self, result, fault_class, ranks):
        diagnoses = result["detectors"]["faultline"]["diagnoses"]
        self.assertEqual(
            [(each["class"], each["ranks"]) for each in diagnoses],
            [(fault_class, ranks)],
            self.errors(),
        )
        return diagnoses[0]
