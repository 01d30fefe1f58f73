"""What a terminal shows, and what is kept when something goes wrong."""

import contextlib
import json
import os
import pty
import re
import resource
import shlex
import signal
import subprocess

from program import PROGRAM, THROTTLE, ProgramTest


class Terminal(ProgramTest):
    def start_on_terminal(self, *arguments, **variables):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        environment = {"TERM": "xterm", "PATH": os.environ["PATH"]} | variables
        process = subprocess.Popen(
            [PROGRAM, *arguments],
            cwd=self.folder,
            stdout=theirs,
            stderr=theirs,
            env=environment,
        )
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        os.close(theirs)
        return process, ours

    def shown(self, terminal, until=None):
        text = ""
        with contextlib.suppress(OSError):  # which is how a terminal ends
            while not (until and re.search(until, text)) and (
                more := os.read(terminal, 4096)
            ):
                text += more.decode()
        return text

    def test_colour_is_only_for_a_terminal(self):
        self.assertIn(
            "\x1b[1;32mPASSED", self.shown(self.start_on_terminal("run", THROTTLE)[1])
        )
        for variables in ({"NO_COLOR": "1"}, {"TERM": "dumb"}):
            self.assertIn(
                "\nPASSED",
                self.shown(self.start_on_terminal("run", THROTTLE, **variables)[1]),
            )
        piped = self.faultline("run", THROTTLE)
        self.assertNotIn("\x1b", piped.stdout + piped.stderr)

    def test_progress_has_the_time_left_and_ctrl_c_keeps_the_run_so_far(self):
        process, terminal = self.start_on_terminal(
            "run", THROTTLE, "--set", "duration=300d", "--out", "out", "--record"
        )
        self.assertRegex(
            self.shown(terminal, until=r"%, \d{3,} of .* to go"),
            r"about [\d.]+ (s|min|h) to go",
        )
        process.send_signal(signal.SIGINT)
        self.assertIn("interrupted", self.shown(terminal))
        self.assertEqual(process.wait(), 1)
        result = self.read_json("out/result.json")
        self.assertEqual((result["interrupted"], result["passed"]), (True, False))
        self.assertIn("INTERRUPTED", (self.folder / "out/report.html").read_text())
        replayed = json.loads(self.faultline("diagnose", "out", "--json").stdout)
        self.assertEqual(
            (replayed["duration_s"], replayed["warnings"]), (result["duration_s"], [])
        )
        self.assertEqual(replayed["diagnoses"][0]["ranks"], [5])

    def test_no_room_is_found_before_the_run_and_costs_no_earlier_result(self):
        self.faultline("run", THROTTLE, "--out", "out")
        files = {path: path.read_bytes() for path in (self.folder / "out").iterdir()}
        refused = self.faultline(
            *("run", THROTTLE, "--set", "duration=300d", "--out", "out"),
            status=2,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        )
        self.assertIn("cannot write out/result.json: File too large", refused.stderr)
        self.assertEqual(
            {path: path.read_bytes() for path in (self.folder / "out").iterdir()}, files
        )

    def test_a_disk_that_fills_during_a_recording_costs_only_its_end(self):
        limit = 600_000
        stopped = self.faultline(
            "run",
            THROTTLE,
            "--set",
            "duration=10min",
            "--out",
            "out",
            "--record",
            status=2,
            preexec_fn=lambda: resource.setrlimit(
                resource.RLIMIT_FSIZE, (limit, limit)
            ),
        )
        self.assertIn("reports.bin: File too large", stopped.stderr)
        self.assertEqual(self.read_json("out/result.json")["duration_s"], 600)
        self.assertIn(
            "S1 (slow compute) on rank 5", self.faultline("diagnose", "out").stdout
        )

    def test_what_cannot_be_written_is_found_before_the_run(self):
        (self.folder / "taken/report.html").mkdir(parents=True)
        for command in ("run", "suite"):
            for out in ("/proc", "taken"):
                refused = self.faultline(
                    command, THROTTLE, "--set", "duration=300d", "--out", out, status=2
                )
                self.assertRegex(refused.stderr, f"cannot write (to )?{out}[/:]")

    def test_an_output_follows_a_link_and_goes_into_a_pipe(self):
        (self.folder / "link.xml").symlink_to(self.write("real.xml", ""))
        self.faultline("suite", THROTTLE, "--junit", "link.xml")
        self.assertIn("<testsuite", (self.folder / "real.xml").read_text())
        self.assertIn(
            "<testsuite",
            self.faultline("suite", THROTTLE, "--junit", "/proc/self/fd/1").stdout,
        )

    def test_the_command_that_init_suggests_can_be_pasted(self):
        hint = self.faultline("init", "it's $HOME.yaml").stdout.split("Next: ")[1]
        self.assertEqual(shlex.split(hint)[:3], ["faultline", "run", "it's $HOME.yaml"])

    def test_nothing_replaces_a_users_file_or_a_runs_result(self):
        self.assertIn(
            "exists",
            self.faultline("init", self.write("mine.yaml", "mine"), status=2).stderr,
        )
        self.assertEqual((self.folder / "mine.yaml").read_text(), "mine")
        self.faultline("run", THROTTLE, "--out", "out", "--record")
        result = self.read_json("out/result.json")
        for _ in range(2):
            self.faultline("diagnose", "out", "--out", "out")
        self.assertEqual(self.read_json("out/run-result.json"), result)
        self.assertEqual(self.read_json("out/result.json")["detector"], "faultline")
        self.assertIn(
            "earlier run", self.faultline("run", THROTTLE, "--out", "out").stderr
        )

    def test_all_that_is_listed_can_be_used(self):
        topics = json.loads(self.faultline("list", "--json").stdout)
        self.faultline("init")
        keys = {
            "gpus": "cluster.gpu",
            "models": "workload.model",
            "detectors": "detectors.1",
            "policies": "recovery.policy",
        }
        for topic, key in keys.items():
            self.assertGreater(len(topics[topic]), 4)
            for entry in topics[topic]:
                self.faultline(
                    "check",
                    "scenario.yaml",
                    "--set",
                    "detectors=[{name: faultline, label: a}, c4d]",
                    "--set",
                    f"{key}={entry['name']}",
                )
        self.assertRegex(
            self.faultline("list").stdout, r"link_flap +S2: .*period, down"
        )
        self.assertRegex(
            self.faultline("--version").stdout, r"^faultline \d+\.\d+\.\d+\n$"
        )

    def test_the_examples_in_the_help_work(self):
        def examples(*command):
            return re.findall(
                r"^  faultline (.*)",
                self.faultline(*command, "--help").stdout,
                re.MULTILINE,
            )

        self.write(
            "all_reduce.log",
            "1000000000 250000000 float sum -1 5000.0 200.00 387.50 0 5000.0 200.00 387.50 0",
        )
        commands = re.findall(
            r"^  ([a-z]+)  ", self.faultline("--help").stdout, re.MULTILINE
        )
        self.assertIn("diagnose", commands)
        with subprocess.Popen(
            [PROGRAM, "watch", "--listen", "127.0.0.1:0", "--out", "watched"],
            cwd=self.folder,
            stderr=subprocess.PIPE,
        ) as watch:
            watch.stderr.readline()  # it listens, and has a history
            watch.terminate()
        lines = [line for line in examples() if line.startswith("init")]
        for command in commands:
            self.assertTrue(examples(command), command)
            lines += examples(command)
        for line in lines:
            # Smaller, as the manual's test runs them whole. `watch` never ends.
            smaller = {
                "suite": "--set campaign.runs=3",
                "study": "--set cluster.nodes=4 --set study.rehearsals=1",
                "watch": "--help",
            }
            # `attach` needs the user's own script.
            line = line.replace(" -- ", " --help -- ")
            self.execute(
                "sh", "-c", f"'{PROGRAM}' {line} {smaller.get(line.split()[0], '')}"
            )
