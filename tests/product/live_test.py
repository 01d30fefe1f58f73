"""What only a running PyTorch can show: the probe's hooks, the injector, and the job's own results.

Each job here costs many seconds, so it is asked several things. A test of the diagnosis alone belongs
in recorded_test.py.
"""

import json
import re
import subprocess

from program import SOURCE
from pytorch import SCRIPTS, TRAIN, PyTorchTest, free_port, torchrun

LOOP = SCRIPTS / "bare_loop.py"


class Live(PyTorchTest):
    def setUp(self):
        super().setUp()
        self.need_pytorch()

    def test_only_waits_of_the_compute_stream_are_timed(self):
        printed = subprocess.check_output(
            ["python3", "-B", SCRIPTS / "stream_waits.py"],
            env=self.environment | {"PYTHONPATH": str(SOURCE / "real/torch/python")},
        )
        self.assertEqual(
            json.loads(printed), [0, "end", "side stream", 7, "DDP waits", "end"]
        )

    def test_the_readmes_stall_is_found_with_stacks_dumps_and_logs(self):
        result = self.run_until(
            "never said", "run", SOURCE / "examples/pytorch/stall.yaml"
        )
        self.assertTrue(result["passed"], result["failures"])
        diagnosis = self.only_diagnosis(result, "H1", [2])
        culprit, victim = diagnosis["stacks"]
        self.assertEqual(
            (culprit["role"], culprit["rank"], culprit["call"]), ("culprit", 2, None)
        )
        self.assertEqual(diagnosis["hosts"], [culprit["host"]])
        self.assertIn("in the world group of ranks 0-3", victim["call"])
        for stack in (culprit, victim):
            self.assertIn("train.py", stack["frames"][0])
            self.assertNotIn("faultline_probe", "".join(stack["frames"]))
        self.assertEqual(len(list((self.folder / "out/logs").iterdir())), 4)
        self.assertIn(
            "H1 (hang, not entered) on rank 2",
            self.faultline("diagnose", "out/flight").stdout,
        )

    def test_a_rank_that_collects_garbage_in_every_step_is_told_so(self):
        command = f"[python3, {SOURCE}/bench/troubled.py, collector, '1', ddp]"
        result = self.run_until(
            "S1",
            "run",
            SOURCE / "examples/pytorch/stall.yaml",
            *("--set", f"workload.command={command}", "--set", "duration=120s"),
            *("--set", "faults=", "--set", "expect="),
        )
        self.assertIn(
            "On rank 1, Python's garbage collector has taken",
            self.only_diagnosis(result, "S1", [1])["evidence"],
        )

    def test_every_layouts_calls_and_steps_are_seen(self):
        scenario = self.scenario(["python3", SCRIPTS / "every_layout.py"], ranks=2)
        result = self.run_until("never said", "run", scenario)
        self.assertEqual(result["steps"]["completed"], 30)
        self.assertNotIn(
            "faultline: warning", (self.folder / "out/logs/rank-0.log").read_text()
        )
        events = self.read_json("out/calls/rank-0.json")["traceEvents"]
        self.assertEqual(sum(each["cat"] == "step" for each in events), 25)
        self.assertLessEqual(
            {
                "all_reduce",
                "all_gather",
                "reduce_scatter",
                "all_to_all",
                "send",
                "recv",
                "wait",
            },
            {each["name"] for each in events},
        )

    def test_each_fault_has_its_effect_under_torchrun(self):
        """Steps are 50 ms apart, so each fault leaves a longer one. The last fault ends the job."""
        faults = [
            {"kind": "throttle", "at": "4s", "for": "2s", "factor": 8},
            {"kind": "input_delay", "at": "7s", "for": "2s", "delay": "400ms"},
            {"kind": "link_drop", "at": "10s", "for": "1s"},
            {"kind": "exception", "at": "14s"},
        ]
        scenario = self.scenario(
            ["python3", LOOP], *({"rank": 1} | each for each in faults), ranks=2
        )
        result = self.run_until("never said", "run", scenario, "--backend", "torchrun")
        self.assertEqual(
            (result["backend"], result["backend_failure"]), ("torchrun", None)
        )
        self.assertNotIn(
            None, [fault["first_effect_s"] for fault in result["injected"]]
        )
        events = self.read_json("out/calls/rank-0.json")["traceEvents"]
        steps = [each for each in events if each["cat"] == "step"]
        pauses = [each["ts"] / 1e6 for each in steps if each["dur"] > 0.3e6]
        self.assertGreater(pauses[-1] - pauses[0], 4)
        self.assertGreaterEqual(len(pauses), 5)
        last = result["detectors"]["faultline"]["diagnoses"][-1]
        self.assertEqual(
            (last["class"], last["ranks"], last["action"]), ("H3", [1], "fix_code")
        )
        self.assertIn(
            "H3 (process failed) on rank 1, software",
            self.faultline("diagnose", "out/logs").stdout,
        )

    def test_wrong_calls_are_made_and_found(self):
        """Among equal calls a skipped one ends nothing, so the job lives to make the second."""
        faults = [
            {"kind": "mismatch", "rank": 1, "at": at, "what": what}
            for at, what in (("5s", "skip"), ("8s", "size"))
        ]
        scenario = self.scenario(["python3", LOOP, "--no-barrier"], *faults, ranks=3)
        result = self.run_until("raised H2", "run", scenario)
        self.assertNotIn(
            None, [fault["first_effect_s"] for fault in result["injected"]]
        )
        culprit = self.only_diagnosis(result, "H2", [1])["stacks"][0]
        self.assertEqual(culprit["call"], "all_reduce of 2KiB (float32)")

    def test_a_crash_among_spawned_ranks_with_loaders_and_late_groups(self):
        scenario = self.scenario(
            "unused", {"kind": "crash", "rank": 1, "at": "12s"}, ranks=3
        )
        job = ["python3", SCRIPTS / "spawned.py", free_port()]
        result = self.run_until(
            "never said", "attach", "--scenario", scenario, "--", *job
        )
        self.assertEqual(
            self.only_diagnosis(result, "H3", [1])["action"], "investigate"
        )
        self.assertIsNone(result["backend_failure"])
        self.assertIn("the job ended", self.errors())

    def test_losses_of_a_compiled_job_are_the_same_to_the_bit_also_on_a_full_disk(self):
        job = [
            TRAIN,
            "--layout",
            "tp",
            "--width",
            32,
            "--steps",
            8,
            "--evaluate-every",
            2,
            "--compile",
            "aot_eager",
        ]
        alone = self.execute(*torchrun(2, *job), env=self.environment)
        for name in ("calls/rank-0.json", "logs/rank-1.log"):
            (self.folder / "out" / name).parent.mkdir(parents=True)
            (self.folder / "out" / name).symlink_to("/dev/full")
        probed = self.attach("--out", "out", "--record", "--", *torchrun(2, *job))
        losses = re.findall(r"loss (\S+)", alone.stdout)
        self.assertEqual(len(losses), 8)
        for text in (probed.stdout, (self.folder / "out/logs/rank-0.log").read_text()):
            self.assertEqual(re.findall(r"loss (\S+)", text), losses)
        for warning in re.findall("faultline: warning: (.*)", probed.stderr):
            self.assertIn("No space left", warning)
        self.assertIn("rank-0.json", probed.stderr)
        result = self.read_json("out/result.json")
        self.assertEqual(
            (
                result["steps"]["completed"],
                result["detectors"]["faultline"]["diagnoses"],
            ),
            (8, []),
        )

    def test_a_job_whose_attach_is_killed_warns_once_and_goes_on_with_its_output(self):
        process = self.start(
            "attach", "--out", "out", "--", *torchrun(1, LOOP, "--steps", 100)
        )
        self.eventually(lambda: "step 10\n" in self.errors(), self.errors)
        process.kill()
        self.eventually(lambda: not self.processes_left(), self.processes_left)
        for text in (self.errors(), (self.folder / "out/logs/rank-0.log").read_text()):
            self.assertIn("step 100", text)
            self.assertEqual(text.count("faultline: warning"), 1, text)

    def test_a_hang_goes_to_the_hook_and_ends_the_ranks_for_torchrun_to_restart(self):
        launcher = [
            "torchrun",
            "--standalone",
            "--local-addr",
            "127.0.0.1",
            "--nproc-per-node",
            2,
            "--max-restarts",
            1,
        ]
        self.environment |= {
            "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
            "FAULTLINE_JOB": "mine",
        }
        flags = ["--end-on-hang", "--on-diagnosis", "cat >>events; exit 3"]
        done = self.attach(
            *flags, "--", *launcher, SCRIPTS / "hangs_once.py", "never", 1
        )
        self.assertEqual(done.stdout.count("finished on"), 2)
        self.assertIn("the hook ended with status 3", done.stderr)
        events = map(json.loads, (self.folder / "events").read_text().splitlines())
        self.assertIn(
            ("mine", "H1", [1]),
            [(each["job"], each["class"], each["ranks"]) for each in events],
        )

    def test_a_recovered_job_ends_with_the_same_weights(self):
        def weights(name, *flags, **more):
            script = TRAIN.with_name("resilient.py")
            command = ["python3", script, self.folder / name, *flags]
            scenario = self.scenario(
                command,
                ranks=2,
                detectors=[{"name": "faultline", "hang_after": "4s"}],
                **more,
            )
            done = self.faultline(
                "run",
                scenario,
                "--out",
                "out",
                "--record",
                "--json",
                env=self.environment,
            )
            recoveries = json.loads(done.stdout).get("recoveries", [])
            log = (self.folder / "out/logs/rank-0.log").read_text()
            last_line = log.split("weights ")[-1].splitlines()[0]
            return last_line, [(each["policy"], each["ranks"]) for each in recoveries]

        undisturbed, _ = weights("plain", "--input-time", 0)
        self.assertIn("after 200 steps", undisturbed)
        for policy, flags in (("restart", []), ("replace", ["--reconfigure"])):
            with self.subTest(policy):
                recovered = weights(
                    policy,
                    *flags,
                    faults=[{"kind": "stall", "rank": 1, "at": "6s"}],
                    recovery={
                        "policy": policy,
                        "restart_time": "1s",
                        "reconfigure_time": "1s",
                    },
                )
                self.assertEqual(recovered, (undisturbed, [(policy, [1])]))
