"""What earlier releases stored still opens, and what was written against them still works."""

import functools
import json
import shutil

from program import BUILD, SOURCE, ProgramTest

STORED = SOURCE / "tests/release"


def without_new_defaults(scenario, typed):
    """A preset's figures are fitted anew as the model improves, and CHANGELOG.md has the new default probe.

    What a file gives stays.
    """
    return json.loads(
        json.dumps(scenario),
        object_hook=lambda keys: {
            key: value
            for key, value in keys.items()
            if (key != "efficiency" or "preset" not in keys)
            and (key != "ep_overlap" or key in typed)
            and (key, value) != ("profile", "full")
        },
    )


def in_each_release(test):
    @functools.wraps(test)
    def in_each(self):
        for name in ("v1", "b61860d"):
            with self.subTest(name):
                self.open_release(name)
                test(self)

    return in_each


class Release(ProgramTest):
    def open_release(self, name):
        self.setUp()
        shutil.copytree(STORED / name, self.folder, dirs_exist_ok=True)

    def json_of(self, *arguments):
        return json.loads(self.faultline(*arguments, "--json").stdout)

    def assert_holds(self, new, old, path=""):
        """The new document may have more fields, but has every old one with its value."""
        if isinstance(old, dict):
            for key, value in old.items():
                self.assertIn(key, new, path)
                self.assert_holds(new[key], value, f"{path}.{key}")
        elif isinstance(old, list):
            self.assertEqual(len(new), len(old), path)
            for index, value in enumerate(old):
                self.assert_holds(new[index], value, f"{path}[{index}]")
        elif "ci95" in path:
            # The first release approximated the quantiles behind its intervals, so their ends have moved.
            self.assertIsInstance(new, type(old), path)
        elif isinstance(old, float):
            self.assertAlmostEqual(new, old, delta=1e-9 * abs(old), msg=path)
        else:
            self.assertEqual(new, old, path)

    @in_each_release
    def test_scenarios_keep_their_values(self):
        lines = (self.folder / "scenarios.jsonl").read_text().splitlines()
        self.assertGreater(len(lines), 40)
        for line in lines:
            typed, old = json.loads(line).values()
            # A sweep may depend on defaults, so the first release could not read back all of those either.
            has_sweep = old.get("study", {}).get("sweep")
            for stored in (typed,) if has_sweep else (typed, old):
                file = self.write(f"{old['name']}.yaml", stored)
                # CHANGELOG.md's upgrade step for a job that took the default software.
                upgrade = ("--set", "workload.framework=megatron")
                took_default = (
                    stored is typed
                    and "model" in old["workload"]
                    and "framework" not in typed
                )
                new = self.json_of("check", file, *(upgrade if took_default else ()))
                kept = without_new_defaults(old, typed) if stored is typed else old
                self.assert_holds(new, kept, old["name"])

    @in_each_release
    def test_scenarios_still_pass(self):
        for name in ("run.yaml", "checked.yaml"):
            self.assertTrue(self.json_of("run", name)["passed"])

    @in_each_release
    def test_telemetry_gives_the_stored_diagnosis(self):
        [old] = self.read_json("run/result.json")["detectors"]["faultline"]["diagnoses"]
        result = self.json_of("diagnose", "run")
        self.assertEqual(result["warnings"], [])
        self.assert_holds(
            result["diagnoses"],
            [{key: old[key] for key in ("class", "ranks", "component")}],
        )

    @in_each_release
    def test_the_baseline_passes_and_can_still_fail(self):
        gate = (
            "suite",
            "campaign.yaml",
            "--set",
            "campaign.runs=6",
            "--baseline",
            "baseline.json",
        )
        self.faultline(*gate)
        self.faultline(
            *gate,
            "--set",
            "detectors.0={name: faultline, hang_after: 1h, slow_compute: 9}",
            status=1,
        )

    @in_each_release
    def test_shards_merge_as_they_did(self):
        for work in ("suite", "study"):
            old = self.read_json(f"{work}-merged.json")
            merged = self.json_of("merge", f"{work}-1", f"{work}-2", "--out", work)
            self.assert_holds(merged, old, work)

    def test_a_plan_and_a_calibration_still_open(self):
        self.open_release("b61860d")
        merged = self.json_of("merge", "plan-1", "plan-2", "--out", "merged")
        self.assert_holds(merged, self.read_json("plan-merged.json"))
        self.assert_holds(
            self.json_of("check", "plan/best.yaml")["workload"]["parallelism"],
            {key: merged["rows"][0]["parallelism"][key] for key in ("tp", "pp")},
        )
        self.assertEqual(
            self.json_of("check", "fitted.yaml")["workload"]["framework"]["speed"],
            0.5367,
        )

    def test_dumps_logs_and_a_real_jobs_recording_still_open(self):
        self.open_release("b61860d")
        [stalled] = self.read_json("small/result.json")["injected"]
        for evidence, ranks in (
            ("small/flight", stalled["ranks"]),
            ("small/logs", stalled["ranks"]),
            ("real/telemetry", [1]),
        ):
            self.assert_holds(
                self.json_of("diagnose", evidence)["diagnoses"],
                [{"class": "H1", "ranks": ranks}],
                evidence,
            )
        twin = {
            "duration": "5s",
            "cluster": {"nodes": 2, "gpus_per_node": 1},
            "workload": {"trace": "real"},
        }
        self.assertAlmostEqual(
            self.json_of("run", self.write("twin.yaml", twin))["steps"]["mean_s"]
            / self.json_of("diagnose", "real/calls")["measured_step_s"],
            1,
            delta=0.2,
        )

    def test_a_program_with_all_old_headers_builds_and_runs(self):
        self.open_release("v1")
        self.execute("cmake", "--install", BUILD, "--prefix", "local")
        source = SOURCE / "tests/release/all_headers"
        self.execute(
            "cmake",
            "-S",
            source,
            "-B",
            "mine",
            f"-DCMAKE_PREFIX_PATH={self.folder}/local",
        )
        self.execute("cmake", "--build", "mine")
        program = self.folder / "mine/all_headers"
        self.assertEqual(
            self.execute(program, "run/telemetry").stdout,
            (source / "printed.txt").read_text(),
        )
        detector = f"detectors=[{{name: mine, command: [{program}], encoding: packed}}]"
        self.faultline("run", SOURCE / "scenarios/faults/stall.yaml", "--set", detector)
