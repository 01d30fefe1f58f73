"""`import faultline`, on the program that was built."""

import os
import re
import signal
import subprocess
import sys
import time
from datetime import timedelta
from unittest import mock

from program import BUILD, SOURCE, ProgramTest

sys.path.insert(0, str(SOURCE / "python"))
import faultline

JOB = {
    "duration": "40s",
    "cluster": {"nodes": 2},
    "workload": {
        "model": "llama3-8b",
        "parallelism": {"tp": 4},
        "checkpoint": {"every": "30min", "takes": "9s"},
    },
}
VARIABLES = {
    "PATH": f"{BUILD}:{os.environ['PATH']}",
    "PYTHONPATH": str(SOURCE / "python"),
    "PYTHONDONTWRITEBYTECODE": "1",
}


def is_running(word):
    found = ["sh", "-c", "grep -qsFf - /proc/[0-9]*/cmdline"]
    return subprocess.run(found, input=word, text=True, check=False).returncode == 0


class Accuser(faultline.Detector):
    calls = 0

    def diagnose(self, now, reports):
        self.calls += 1
        return [{"class": "H1", "ranks": [len(self.manifest["ranks"]) - 1]}] * (
            self.calls > 25
        )


class Python(ProgramTest):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, VARIABLES))

    def test_the_manuals_examples(self):
        code = "".join(
            re.findall(
                r"```python\n(.*?)```",
                (SOURCE / "docs/python.md").read_text(),
                re.DOTALL,
            )
        )
        self.assertEqual(
            self.execute(sys.executable, "-c", code).stdout, "[5]\nright\n[5]\n"
        )
        self.write(
            "silent.py",
            "import faultline\n"
            + code[code.index("class Silent") : code.rindex("result = ")]
            + "SilentRank().serve()",
        )
        printed = self.faultline(
            "diagnose",
            "out/telemetry",
            "--detector",
            "silent",
            "--set",
            f"command={sys.executable} silent.py",
        ).stdout
        self.assertIn("on rank 5", printed)

    def test_a_dict_gives_what_its_file_gives(self):
        path = self.folder / self.write("scenario.yaml", JOB | {"study": {"trials": 2}})
        for command in (faultline.run, faultline.estimate, faultline.study):
            self.assertEqual(command(JOB | {"study": {"trials": 2}}), command(path))
        best = faultline.plan(
            JOB,
            set={
                "workload.parallelism.tp": 8,
                "workload.zero": 1,
                "workload.global_batch": 16,
            },
        )
        self.assertGreater(best["rows"][0]["step_s"], 0)
        self.assertIn("&lt;!DOCTYPE html&gt;", best._repr_html_())

    def test_each_case_of_a_suite_gets_a_fresh_detector(self):
        campaign = JOB | {
            "faults": [{"kind": "stall", "rank": 15, "at": "20s"}],
            "campaign": {"runs": 4},
        }
        result = faultline.suite(campaign, detector=Accuser(), jobs=2)
        self.assertEqual(result["detectors"]["Accuser"]["exact"], 1)

    def test_errors_are_exceptions_and_a_failed_expectation_is_none(self):
        with self.assertRaisesRegex(faultline.InputError, "nodes"):
            faultline.run(JOB, set={"cluster.nodes": "many"})
        with self.assertRaisesRegex(faultline.BackendError, "status 7"):
            faultline.drill("exit 7", {"duration": "9s"}, only=["crash", "nan"])
        broken = mock.patch.object(Accuser, "diagnose", side_effect=KeyError)
        with broken, self.assertRaises(KeyError):
            faultline.run(JOB, detector=Accuser())
        self.assertIs(
            faultline.run(JOB | {"expect": []}, detector=Accuser())["passed"], False
        )

    def test_it_takes_pythons_own_values_and_shows_warnings(self):
        faults = [
            {"kind": "stall", "ranks": range(15, 16), "at": timedelta(seconds=20)}
        ]
        result = faultline.run(
            JOB | {"faults": faults},
            detector=["faultline", Accuser()],
            out=self.folder / "out",
        )
        self.assertEqual(
            {
                name: found["diagnoses"][0]["ranks"]
                for name, found in result["detectors"].items()
            },
            {"faultline": [15], "Accuser": [15]},
        )
        self.assertEqual(
            faultline.diagnose(self.folder.glob("out/flight/*"))["diagnoses"][0][
                "ranks"
            ],
            [15],
        )
        with self.assertRaisesRegex(faultline.InputError, "an instance"):
            faultline.run(JOB, detector=Accuser)
        with self.assertWarnsRegex(UserWarning, "cannot fit"):
            faultline.estimate(JOB, set={"workload.model": "llama3-405b"})

    def test_an_interrupted_call_stores_its_work_and_leaves_no_process(self):
        file = self.write("endless.yaml", JOB | {"duration": "300d"})
        for number in (signal.SIGINT, signal.SIGKILL):
            out = self.folder / number.name
            code = (
                "import faultline, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
                f"faultline.run({file!r}, out={str(out)!r}, record=True)"
            )
            with subprocess.Popen(
                [sys.executable, "-c", code], cwd=self.folder, stderr=subprocess.PIPE
            ) as caller:
                while (
                    caller.poll() is None
                    and not (out / "telemetry/reports.bin").exists()
                ):
                    time.sleep(0.05)
                caller.send_signal(number)
                self.assertEqual(
                    b"KeyboardInterrupt" in caller.stderr.read(),
                    number == signal.SIGINT,
                )
            deadline = time.monotonic() + 60
            while time.monotonic() < deadline and is_running(str(out)):
                time.sleep(0.05)
            self.assertFalse(is_running(str(out)))
        self.assertTrue(self.read_json("SIGINT/result.json")["interrupted"])
