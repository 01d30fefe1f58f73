"""`attach`: the probe under somebody else's launcher, where it must above all do no harm."""

import re
import socket

from pytorch import SCRIPTS, TRAIN, PyTorchTest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def torchrun(ranks, *script):
    launcher = ["python3", "-m", "torch.distributed.run", "--master-addr", "127.0.0.1"]
    return [*launcher, "--master-port", free_port(), "--nproc-per-node", ranks, *script]


class Attach(PyTorchTest):
    def attach(self, *arguments, **options):
        return self.faultline("attach", *arguments, env=self.environment, **options)

    def test_losses_of_a_compiled_job_are_the_same_to_the_bit(self):
        self.need_pytorch()
        job = [
            TRAIN,
            "--layout",
            "tp",
            "--width",
            32,
            "--steps",
            6,
            "--evaluate-every",
            2,
            "--compile",
            "aot_eager",
        ]
        alone = self.execute(*torchrun(2, *job), env=self.environment)
        probed = self.attach("--out", "out", "--", *torchrun(2, *job))
        losses = re.findall(r"loss (\S+)", alone.stdout)
        self.assertEqual(len(losses), 6)
        self.assertEqual(re.findall(r"loss (\S+)", probed.stdout), losses)
        self.assertEqual(
            re.findall(
                r"loss (\S+)", (self.folder / "out/logs/rank-0.log").read_text()
            ),
            losses,
        )
        self.assertNotIn("faultline: warning", probed.stderr)
        result = self.read_json("out/result.json")
        self.assertEqual(
            (
                result["steps"]["completed"],
                result["detectors"]["faultline"]["diagnoses"],
            ),
            (6, []),
        )

    def test_spawned_ranks_with_loaders_and_late_groups(self):
        self.need_pytorch()
        scenario = self.scenario(
            "unused", {"kind": "stall", "rank": 1, "at": "12s"}, ranks=3
        )
        job = ["python3", SCRIPTS / "spawned.py", free_port()]
        result = self.run_until(
            "raised: H1", "attach", "--scenario", scenario, "--", *job
        )
        self.only_diagnosis(result, "H1", [1])

    def test_a_crash_under_torchrun(self):
        self.need_pytorch()
        scenario = self.scenario(
            "unused", {"kind": "crash", "rank": 1, "at": "2s"}, ranks=3
        )
        job = torchrun(3, SCRIPTS / "bare_loop.py")
        self.only_diagnosis(
            self.run_until("never said", "attach", "--scenario", scenario, "--", *job),
            "H3",
            [1],
        )

    def test_a_cancelled_job_accuses_nobody(self):
        self.need_pytorch()
        result = self.run_until(
            "step 30", "attach", "--", *torchrun(2, SCRIPTS / "bare_loop.py")
        )
        self.assertEqual(result["detectors"]["faultline"]["diagnoses"], [])
        self.assertIn("the job ended", self.errors())

    def test_without_an_analyzer_it_warns_once_and_goes_on(self):
        self.need_pytorch()
        job = torchrun(1, SCRIPTS / "bare_loop.py", "--steps", 80)
        errors = self.attach("--address", f"127.0.0.1:{free_port()}", "--", *job).stderr
        self.assertIn("step 80", errors)
        self.assertEqual(errors.count("faultline: warning"), 1, errors)

    def test_on_a_pytorch_that_it_does_not_know_it_warns_once_and_goes_on(self):
        (self.folder / "torch/distributed").mkdir(parents=True)
        for name in (
            "__init__",
            "distributed/__init__",
            "distributed/distributed_c10d",
        ):
            self.write(f"torch/{name}.py", "")
        done = self.attach(
            "--",
            "python3",
            "-c",
            "import torch.distributed.distributed_c10d; print('went on')",
        )
        self.assertEqual(done.stdout, "went on\n")
        self.assertEqual(done.stderr.count("the probe is off"), 1, done.stderr)

    def test_it_exits_as_its_command_and_keeps_the_users_sitecustomize(self):
        self.write("sitecustomize.py", "print('mine')")
        self.environment["PYTHONPATH"] = str(self.folder)
        done = self.attach("--", "python3", "-c", "raise SystemExit(7)", status=7)
        self.assertEqual(done.stdout, "mine\n")
        self.assertIn("nothing was diagnosed", done.stderr)
