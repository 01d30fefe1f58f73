"""`run --backend torch`: faults in a real PyTorch job, and commands that are none."""

import signal

from pytorch import SCRIPTS, TRAIN, PyTorchTest


class Torch(PyTorchTest):
    def rehearse(self, layout, fault, fault_class):
        self.need_pytorch()
        command = ["python3", TRAIN, "--layout", layout, "--width", 64, "--batch", 64]
        return self.run_until(
            f"raised {fault_class}",
            "run",
            self.scenario(command, {"rank": 2, "at": "6s"} | fault),
        )

    def test_h1_has_stacks_dumps_and_logs(self):
        diagnosis = self.only_diagnosis(
            self.rehearse("fsdp", {"kind": "stall"}, "H1"), "H1", [2]
        )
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

    def test_h2_that_hangs_nothing(self):
        self.only_diagnosis(
            self.rehearse("ddp", {"kind": "mismatch", "what": "skip"}, "H2"), "H2", [2]
        )

    def test_h2_that_aborts_a_process(self):
        self.only_diagnosis(
            self.rehearse("hsdp", {"kind": "mismatch", "what": "size"}, "H2"), "H2", [2]
        )

    def test_torchrun_ends_the_job_after_a_crash(self):
        self.need_pytorch()
        command = ["python3", TRAIN, "--layout", "ddp", "--width", 64, "--batch", 64]
        scenario = self.scenario(
            command, {"kind": "crash", "rank": 1, "at": "3s"}, ranks=2
        )
        result = self.run_until(
            "the job ended", "run", scenario, "--backend", "torchrun"
        )
        self.only_diagnosis(result, "H3", [1])
        self.assertEqual(result["backend"], "torchrun")

    def test_a_recovered_job_ends_with_the_same_weights(self):
        self.need_pytorch()

        def weights(name, *flags, **more):
            script = TRAIN.with_name("resilient.py")
            command = ["python3", str(script), str(self.folder / name), *flags]
            scenario = {
                "cluster": {"nodes": 2, "gpus_per_node": 1},
                "workload": {"command": command},
                "detectors": [{"name": "faultline", "hang_after": "4s"}],
            }
            file = self.write("job.yaml", scenario | more)
            self.faultline("run", file, "--out", "out", env=self.environment)
            recoveries = self.read_json("out/result.json").get("recoveries", [])
            last_line = (
                (self.folder / "out/logs/rank-0.log")
                .read_text()
                .split("weights ")[-1]
                .splitlines()[0]
            )
            return last_line, [(each["policy"], each["ranks"]) for each in recoveries]

        undisturbed, _ = weights("plain")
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

    def test_the_jobs_own_logs_show_each_fault_that_ends_it(self):
        self.need_pytorch()
        command = ["python3", SCRIPTS / "bare_loop.py", "--timeout", 4]
        for fault, said in (
            ({"kind": "stall"}, "H1 (hang, not entered) on rank 1"),
            ({"kind": "crash"}, "H3 (hang, hardware) on rank 1"),
            ({"kind": "exception"}, "H3 (hang, hardware) on rank 1, software"),
            (
                {"kind": "mismatch", "what": "size"},
                "H2 (hang, inconsistent calls) on rank",
            ),
        ):
            with self.subTest(fault):
                scenario = self.scenario(
                    command, {"rank": 1, "at": "1s"} | fault, ranks=3
                )
                self.run_until(
                    "the job ended", "run", scenario, "--backend", "torchrun"
                )
                self.assertIn(said, self.faultline("diagnose", "out/logs").stdout)

    def test_h3_crash(self):
        result = self.rehearse("pipeline", {"kind": "crash"}, "H3")
        self.assertEqual(self.only_diagnosis(result, "H3", [2])["component"], "host")
        self.assertIsNone(result["backend_failure"])

    def test_h3_dead_link(self):
        diagnosis = self.only_diagnosis(
            self.rehearse("experts", {"kind": "link_drop"}, "H3"), "H3", [2]
        )
        self.assertEqual(diagnosis["component"], "nic")

    def test_s1_throttle(self):
        self.only_diagnosis(
            self.rehearse("tp", {"kind": "throttle", "factor": 8}, "S1"), "S1", [2]
        )

    def test_s1_in_a_job_without_an_optimizer(self):
        self.need_pytorch()
        fault = {"kind": "input_delay", "rank": 1, "at": "1s", "delay": "500ms"}
        scenario = self.scenario(["python3", SCRIPTS / "bare_loop.py"], fault, ranks=3)
        self.only_diagnosis(self.run_until("raised S1", "run", scenario), "S1", [1])

    def test_a_timeout_sooner_than_hang_after_still_names_the_stall(self):
        self.need_pytorch()
        command = ["python3", SCRIPTS / "bare_loop.py", "--timeout", 6]
        fault = {"kind": "stall", "rank": 1, "at": "1s"}
        scenario = self.scenario(
            command,
            fault,
            ranks=2,
            detectors=[{"name": "faultline", "hang_after": "1h"}],
        )
        self.only_diagnosis(self.run_until("raised H1", "run", scenario), "H1", [1])

    def test_an_error_of_the_scripts_own(self):
        self.need_pytorch()
        scenario = self.scenario(
            ["python3", SCRIPTS / "bare_loop.py", "--failing-rank", 1], ranks=2
        )
        result = self.run_until("never said", "run", scenario)
        diagnosis = self.only_diagnosis(result, "H3", [1])
        self.assertEqual(
            (diagnosis["component"], diagnosis["action"]), ("software", "fix_code")
        )
        self.assertIn("no injected fault explains that", self.errors())
        self.assertFalse(result["passed"])

    def test_what_cannot_be_injected_is_refused_before_the_job_starts(self):
        for fault, cause in (
            ({"kind": "gpu_hang"}, "kernels are not ours"),
            ({"kind": "mismatch", "what": "order"}, "what: order"),
            ({"kind": "link_drop", "link": "nvlink"}, "only sockets"),
        ):
            scenario = self.scenario(
                ["touch", "started"], {"rank": 0, "at": "1s"} | fault
            )
            self.assertIn(cause, self.faultline("run", scenario, status=2).stderr)
        self.assertIn(
            "--backend torch",
            self.faultline(
                "run", self.scenario(["true"]), "--backend", "sim", status=2
            ).stderr,
        )
        self.assertFalse((self.folder / "started").exists())

    def test_one_file_with_a_command_and_a_step_also_runs_in_the_simulator(self):
        workload = {
            "command": "false",
            "step": [{"op": "compute", "time": "0.1s"}, {"op": "barrier"}],
        }
        scenario = self.scenario(
            "", {"kind": "stall", "rank": 2, "at": "5s"}, workload=workload
        )
        self.assertIn(
            "H1 (hang, not entered) on rank 2",
            self.faultline("run", scenario, "--backend", "sim").stdout,
        )

    def test_commands_that_are_no_job(self):
        for command, status, said in (
            (["no-such-program"], 2, "cannot start no-such-program: No such file"),
            (
                "echo last words; exit 7",
                3,
                "ended with status 7 before the job had begun. Its output ends:\n  | last words",
            ),
            (
                ["python3", "-c", "print('hello')"],
                3,
                "imports torch and calls init_process_group",
            ),
        ):
            self.assertIn(
                said,
                self.faultline(
                    "run", self.scenario(command, ranks=2), status=status
                ).stderr,
            )

    def test_no_process_outlives_a_run(self):
        # The first sleep leaves its session and its parent, and both ignore SIGTERM.
        scenario = self.scenario(
            "trap '' TERM; (setsid sleep 999 &); echo begun >&2; sleep 999", ranks=2
        )
        for number in (signal.SIGINT, signal.SIGKILL):
            process = self.start("run", scenario)
            self.eventually(lambda: self.errors().count("begun") == 2, self.errors)
            process.send_signal(number)
            process.wait()
            self.eventually(lambda: not self.processes_left(), self.processes_left)
