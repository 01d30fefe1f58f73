"""The manual's recipe on a real Slurm. scripts/test-cluster starts one, and runs these."""

import json
import os
import re
import shlex
import subprocess
import urllib.request

from program import BUILD, SOURCE
from pytorch import SCRIPTS, PyTorchTest

CLUSTER = SOURCE / "examples/cluster"


class Cluster(PyTorchTest):
    def setUp(self):
        super().setUp()
        self.environment |= {
            "PATH": f"{BUILD}:{os.environ['PATH']}",
            "STATE_DIRECTORY": str(self.folder / "state"),
        }

    def slurm(self, *command, **options):
        return self.execute(*command, env=self.environment, **options).stdout.strip()

    def start_service(self):
        """As systemd would, from the unit's own line."""
        line = re.search(
            "^ExecStart=\\S+ (.*)",
            (CLUSTER / "faultline-watch.service").read_text(),
            re.MULTILINE,
        )[1]
        for name, value in (
            ("${FAULTLINE_LISTEN}", "127.0.0.1:0"),
            ("${STATE_DIRECTORY}", "state"),
            ("/usr/local/share/faultline", str(SOURCE)),
        ):
            line = line.replace(name, value)
        watch = self.start(*shlex.split(line))
        self.eventually(lambda: "/metrics" in self.errors(), self.errors)
        self.environment["FAULTLINE_WATCH"], self.metrics = re.search(
            r"listening on (\S+), with metrics at (\S+)", self.errors()
        ).groups()
        return watch

    def submit(self, *arguments):
        return self.slurm(
            "sbatch",
            "--parsable",
            "--nodes",
            2,
            CLUSTER / "train.sbatch",
            SCRIPTS / "hangs_once.py",
            *arguments,
        )

    def shown(self, job, key):
        return re.search(rf" {key}=(\S+)", self.slurm("scontrol", "show", "job", job))[
            1
        ]

    def output(self, job):
        path = self.folder / f"slurm-{job}.out"
        return path.read_text() if path.exists() else ""

    def await_completion(self, job):
        def story():
            """Without the frames of tracebacks, which would bury the cause in CI's output."""
            said = (self.output(job) + self.errors()).splitlines()
            return "\n".join(
                line for line in said if not line.startswith(("  File ", "    "))
            )

        self.eventually(lambda: self.shown(job, "JobState") == "COMPLETED", story)

    def test_a_job_that_hangs_is_named_and_requeued_and_its_neighbour_is_left_alone(
        self,
    ):
        watch = self.start_service()
        sound, hung = self.submit("stop"), self.submit("never", 1)
        self.await_completion(hung)
        [culprit] = re.findall(r"hanging on (n\d)", self.output(hung))
        self.assertEqual(
            (self.shown(hung, "Restarts"), self.shown(hung, "ExcNodeList")),
            ("1", culprit),
        )
        self.assertEqual(
            len(set(re.findall(r"finished on (n\d)", self.output(hung))) - {culprit}), 2
        )
        self.assertEqual(self.shown(sound, "JobState"), "RUNNING")
        self.write("stop", "")
        self.await_completion(sound)
        self.assertEqual(self.shown(sound, "Restarts"), "0")
        self.assertEqual(self.slurm("sinfo", "--noheader", "--list-reasons"), "")
        with urllib.request.urlopen(self.metrics) as metrics:
            self.execute("promtool", "check", "metrics", input=metrics.read().decode())

        watch.kill()
        watch.wait()
        incidents = json.loads(self.faultline("history", "state", "--json").stdout)[
            "incidents"
        ]
        # The machine is shared, so either job may also have been slow.
        hangs = [
            (each["job"], each["class"], each["ranks"], each["hosts"])
            for each in incidents
            if each["class"][0] != "S"
        ]
        self.assertEqual(hangs, [(f"slurm-{hung}", "H1", [1], [culprit])])

    def test_the_drain_hook_needs_hardware_and_keeps_to_its_limit(self):
        self.addCleanup(
            subprocess.run,
            ["scontrol", "update", "NodeName=n[3-4]", "State=RESUME"],
            check=False,
        )
        event = {
            "event": "raised",
            "job": 'a"b',
            "class": "H3",
            "component": "gpu",
            "ambiguous": False,
            "evidence": "Xid 79",
        }
        for host, action, status in (
            ("n1", "investigate", 0),
            ("n[1-5]", "drain", 1),
            ("n3", "drain", 0),
            ("n3", "drain", 0),
            ("n4", "drain", 0),
            ("n5", "drain", 1),
        ):
            self.slurm(
                CLUSTER / "hooks/slurm_drain.py",
                input=json.dumps(event | {"hosts": [host], "action": action}),
                status=status,
            )
        self.assertEqual(
            self.slurm("sinfo", "--noheader", "--list-reasons", "--format", "%N %E"),
            "n[3-4] faultline: H3 gpu in a_b: Xid 79",
        )

    def test_shards_find_themselves_under_srun_and_in_an_array(self):
        suite = [
            "faultline",
            "suite",
            str(SOURCE / "campaigns/corruption.yaml"),
            "--set",
            "campaign.runs=7",
        ]
        whole = json.loads(self.slurm(*suite, "--json"))
        self.slurm("srun", "--nodes", 3, *suite, "--shard", "auto", "--out", "steps")
        self.slurm(
            "sbatch",
            "--wait",
            "--array",
            "2-6:2",
            "--wrap",
            shlex.join([*suite, "--shard", "auto", "--out", "array"]),
        )
        for folder in ("steps", "array"):
            self.assertEqual(len(list((self.folder / folder / "shards").iterdir())), 3)
            self.assertEqual(
                self.read_json(f"{folder}/result.json")["detectors"], whole["detectors"]
            )

    def test_the_alerts_fire_for_a_first_diagnosis(self):
        self.execute("promtool", "check", "config", CLUSTER / "prometheus.yaml")
        series = {
            'faultline_incidents_total{class="H1"}': "0 0 1 1",
            'faultline_faulty_rank{job="a",class="H1",action="investigate",host="n2",rank="3"}': "_ _ 1 1",
        }
        fired = {
            "TrainingIncident": (
                {"class": "H1", "severity": "info"},
                "The watch has seen a new H1",
            ),
            "TrainingJobHasStopped": (
                {"class": "H1", "host": "n2", "job": "a", "severity": "page"},
                "H1 on n2, in a",
            ),
        }
        checks = [
            {
                "alertname": name,
                "eval_time": at,
                "exp_alerts": [
                    {"exp_labels": labels, "exp_annotations": {"summary": summary}}
                ]
                if at == "3m"
                else [],
            }
            for name, (labels, summary) in fired.items()
            for at in ("1m", "3m")
        ]
        test = {
            "interval": "1m",
            "input_series": [
                {"series": name, "values": values} for name, values in series.items()
            ],
            "alert_rule_test": checks,
        }
        self.execute(
            "promtool",
            "test",
            "rules",
            self.write(
                "rules.yaml",
                {"rule_files": [str(CLUSTER / "alerts.yaml")], "tests": [test]},
            ),
        )
