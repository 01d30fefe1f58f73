"""Drills, and faults in a job's own time, on real processes. results/drill.md has every variant in every case."""

import json
import re
import signal
from xml.etree import ElementTree

from program import SOURCE
from pytorch import SCRIPTS, PyTorchTest

SOUND = SOURCE / "examples/pytorch/recoverable.py"


def job(*flags, ranks=2, restarts=3, folder="{dir}"):
    """Its watchdog is long, unless a test needs it, as the machine may be busy."""
    launcher = ["python3", SCRIPTS / "forking_launcher.py", ranks, restarts]
    return [
        *launcher,
        SOUND,
        "--checkpoints",
        folder,
        "--steps",
        50,
        "--save-every",
        10,
        "--watchdog",
        60,
        *flags,
    ]


class Drill(PyTorchTest):
    def setUp(self):
        super().setUp()
        self.need_pytorch()

    def drill(self, *arguments, status=0):
        done = self.faultline(
            "drill",
            "--json",
            "--out",
            "out",
            *arguments,
            env=self.environment,
            status=status,
        )
        self.assertEqual(self.processes_left(), [])
        self.assertEqual(
            [each.name for each in (self.folder / "out").glob("faultline-*")], []
        )
        self.result_of_drill = json.loads(done.stdout)
        return {case["name"]: case for case in self.result_of_drill["cases"]}

    def attach_under(self, command, *faults, ranks=2, status=0, **more):
        scenario = self.scenario("unused", *faults, ranks=ranks, **more)
        done = self.attach(
            "--json",
            "--out",
            "out",
            "--record",
            "--scenario",
            scenario,
            "--",
            *command,
            status=status,
        )
        return json.loads(done.stdout)

    def test_a_sound_job_passes_every_case_and_its_log_agrees(self):
        cases = self.drill("--junit", "junit.xml", "--", *job("--watchdog", 8, ranks=3))
        self.assertEqual([each["passed"] for each in cases.values()], [True] * 8, cases)
        self.assertIs(self.result_of_drill["reference"]["is_deterministic"], True)
        self.assertEqual(
            ElementTree.parse(self.folder / "junit.xml").getroot().attrib,
            {"tests": "8", "failures": "0", "errors": "0"},
        )
        for name, case in cases.items():
            log = (self.folder / f"out/drill-logs/{name}.log").read_text()
            steps = re.findall(r"^\S+ step \d+ loss", log, re.MULTILINE)
            self.assertEqual(
                (case["steps_lost"], case["same_weights"]),
                (len(steps) - 50, True),
                name,
            )
        self.assertEqual(
            (cases["crash"]["steps_lost"], cases["torn_checkpoint"]["steps_lost"]),
            (5, 10),
        )
        self.assertGreater(cases["stall"]["recovery_s"], cases["stall"]["noticed_s"])
        self.assertIn("C1 (corruption) on rank 1", cases["nan"]["diagnoses"][0])

    def test_a_sharded_job_with_checkpoints_in_the_background(self):
        command = [
            "python3",
            SCRIPTS / "forking_launcher.py",
            2,
            3,
            SCRIPTS / "sharded.py",
            "{dir}",
        ]
        cases = self.drill("--only", "crash,torn_checkpoint", "--", *command)
        self.assertEqual(self.result_of_drill["reference"]["checkpoints"], 5)
        for name, case in cases.items():
            self.assertIn(
                "resumed from 20",
                (self.folder / f"out/drill-logs/{name}.log").read_text(),
            )
            self.assertIn("from step 20", case["why"])
            self.assertIs(case["same_weights"], True)

    def test_each_flaw_fails_with_its_advice(self):
        for flaw, name, advice in (
            ("atomic-save", "torn_checkpoint", "rename it when it is whole"),
            ("optimizer-state", "crash", "optimizer.state_dict()"),
            ("data-position", "preempt", "From step 21 on"),
            ("nan-check", "nan", "no longer numbers"),
            ("watchdog", "stall", "nothing had noticed"),
        ):
            with self.subTest(flaw):
                limit = (
                    ["--set", "expect_job.resumes_within=8s"]
                    if flaw == "watchdog"
                    else []
                )
                cases = self.drill(
                    "--only",
                    name,
                    *limit,
                    "--",
                    *job("--without", flaw, ranks=3),
                    status=1,
                )
                self.assertIs(cases[name]["passed"], False)
                self.assertIn(advice, cases[name]["why"])

    def test_a_job_that_dies_for_good_costs_more_than_one_that_recovers(self):
        crash = {"kind": "crash", "rank": 1, "step": 27}
        wanted = {"survives": True, "steps_lost_at_most": 7}
        dead = self.attach_under(job(restarts=0), crash, expect_job=wanted, status=1)
        alive = self.attach_under(
            job(), crash, expect_job=wanted | {"same_weights": True}
        )
        self.assertEqual(
            (dead["recoveries"], dead["failures"]),
            ([], ["expected the job to survive, but it did not"]),
        )
        self.assertEqual(
            [(each["policy"], each["steps_lost"]) for each in alive["recoveries"]],
            [("own", 7)],
        )
        self.assertEqual(
            (alive["steps"]["completed"], alive["job"]["same_weights"]), (50, True)
        )
        self.assertGreater(dead["lost_gpu_hours"], alive["lost_gpu_hours"])

    def test_the_probe_follows_a_job_that_shrinks_through_faults_in_a_load_and_of_memory(
        self,
    ):
        result = self.attach_under(
            job("--steps", 200, ranks="4,3"),
            {"kind": "out_of_memory", "rank": 3, "step": 15},
            {"kind": "crash", "rank": 0, "during": "load"},
            {"kind": "corrupt", "rank": 2, "step": 40, "what": "weights"},
            ranks=4,
        )
        self.assertNotIn(None, [each["first_effect_s"] for each in result["injected"]])
        self.assertEqual([each["steps_lost"] for each in result["recoveries"]], [5])
        last = result["detectors"]["faultline"]["diagnoses"][-1]
        self.assertEqual((last["class"], last["ranks"]), ("C1", [2]))
        self.assertIn(
            "torch.OutOfMemoryError", (self.folder / "out/logs/rank-3.log").read_text()
        )
        self.assertIn(
            "C1 (corruption) on rank 2",
            self.faultline("diagnose", "out/telemetry", "--out", "again").stdout,
        )

    def test_an_overflow_under_a_loss_scaler_is_no_fault(self):
        command = [
            "python3",
            SCRIPTS / "forking_launcher.py",
            3,
            0,
            SOURCE / "bench/numerics.py",
            "healthy",
            8,
        ]
        result = self.attach_under(
            command, {"kind": "corrupt", "rank": 1, "step": 1}, ranks=3
        )
        self.assertIsNotNone(result["injected"][0]["first_effect_s"])
        found = result["detectors"]["faultline"]
        self.assertEqual(
            (
                [each for each in found["diagnoses"] if each["class"] == "C1"],
                found["missed"],
            ),
            ([], []),
        )

    def test_an_endless_lone_process_that_goes_back_by_itself(self):
        limit = ("--set", "duration=3s", "--only", "nan,link_drop,disk_full")
        cases = self.drill(*limit, "--", "python3", SCRIPTS / "alone.py", status=1)
        [lost] = re.findall(
            r"lost (\d+)", (self.folder / "out/drill-logs/nan.log").read_text()
        )
        self.assertEqual(
            [cases["nan"][key] for key in ("passed", "steps_lost", "same_weights")],
            [True, int(lost), None],
        )
        self.assertIsNone(cases["link_drop"]["passed"])
        self.assertIn("No space left on device", cases["disk_full"]["why"])
        self.assertIn("did not end within 3 s", self.result_of_drill["warnings"][0])
        self.assertIn("other weights in each run", self.result_of_drill["warnings"][1])

    def test_a_job_that_cannot_be_drilled_is_told_why(self):
        idle = "import torch.distributed as d; d.init_process_group('gloo', store=d.HashStore(), rank=0, world_size=1)"
        for command, status, words in (
            (job(folder=self.folder), 2, "checkpoint of the run before"),
            (["python3", "-c", idle], 2, "no step of a torch.optim optimizer"),
            (["python3", "-c", "raise KeyError(7)"], 3, "KeyError: 7"),
            (["true"], 3, "imports torch"),
        ):
            done = self.faultline(
                "drill",
                "--only",
                "slow",
                "--",
                *command,
                env=self.environment,
                status=status,
            )
            self.assertIn(words, done.stderr)

    def test_no_process_outlives_a_drill(self):
        for number in (signal.SIGINT, signal.SIGKILL):
            process = self.start(
                "drill", "--out", "out", "--only", "stall", "--", *job()
            )
            self.eventually(
                lambda: (
                    "Drilling stall" in self.errors() and len(self.processes_left()) > 4
                ),
                self.errors,
            )
            process.send_signal(number)
            process.wait()
            self.eventually(lambda: not self.processes_left(), self.processes_left)
        self.assertEqual(
            [self.read_json("out/result.json")[key] for key in ("complete", "passed")],
            [False, False],
        )
