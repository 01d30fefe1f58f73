"""Jobs that have run on an H100 under NCCL, replayed from tests/recordings/gpu/."""

import json

from pytorch import PyTorchTest
from recordings import RECORDINGS

GPU = RECORDINGS / "gpu"


class Gpu(PyTorchTest):
    def diagnose(self, folder, *flags):
        return json.loads(self.faultline("diagnose", folder, "--json", *flags).stdout)

    def replay(self, pattern):
        folders = sorted(GPU.glob(f"{pattern}/telemetry"))
        self.assertTrue(folders)
        return [self.diagnose(each, "--set", "hang_after=8s") for each in folders]

    def test_a_stall_though_waiting_ranks_keep_the_shared_gpu_busy(self):
        for result in self.replay("*-stall"):
            self.only_diagnosis(result, "H1", [2])

    def test_a_mismatch_accuses_no_hardware(self):
        for result in self.replay("*-mismatch-*"):
            self.only_diagnosis(result, "H2", [2])

    def test_a_crash_accuses_no_link_of_its_peers(self):
        for result in self.replay("*-crash"):
            self.assertEqual(
                self.only_diagnosis(result, "H3", [2])["component"], "host"
            )

    def test_a_dead_socket_is_found_by_what_its_receiver_lacks(self):
        for result in self.replay("*-link_drop"):
            (diagnosis,) = result["diagnoses"]
            self.assertEqual(
                (diagnosis["class"], diagnosis["component"]), ("H3", "nic")
            )
            self.assertIn(2, diagnosis["ranks"])
            self.assertLessEqual(len(diagnosis["ranks"]), 2)

    def test_an_exception(self):
        for result in self.replay("*-exception"):
            diagnosis = self.only_diagnosis(result, "H3", [2])
            self.assertEqual(diagnosis["component"], "software")

    def test_slowness(self):
        for result in self.replay("*-throttle"):
            self.only_diagnosis(result, "S1", [2])
        for result in self.replay("*degrade"):
            self.only_diagnosis(result, "S2", [2])

    def test_health(self):
        for result in self.replay("*-healthy"):
            self.assertEqual(result["diagnoses"], [])

    def test_dumps_give_the_scripts_line_and_not_the_probes(self):
        said = self.faultline("diagnose", GPU / "ddp-stall/flight").stdout
        self.assertIn("H1 (hang, not entered) on rank 2", said)
        self.assertIn("train.py:71", said)
        self.assertNotIn("faultline_probe", said)
        self.only_diagnosis(self.diagnose(GPU / "fsdp-mismatch-size/flight"), "H2", [2])

    def test_logs_of_a_crash(self):
        self.only_diagnosis(self.diagnose(GPU / "ddp-crash/logs"), "H3", [2])

    def test_a_profile_with_batched_sends_and_kernels_from_before_its_start(self):
        calls = GPU / "pipeline-healthy/calls"
        self.assertIn("A step took 30.4 ms", self.faultline("diagnose", calls).stdout)
        scenario = {
            "duration": "30s",
            "cluster": {"nodes": 2, "gpus_per_node": 1},
            "workload": {"trace": str(calls)},
            "faults": [{"kind": "stall", "rank": 1, "at": "2s"}],
        }
        done = self.faultline("run", self.write("twin.yaml", scenario), "--json")
        self.only_diagnosis(json.loads(done.stdout), "H1", [1])

    def test_a_recorded_jobs_twin_is_studied_on_a_larger_cluster(self):
        scenario = {
            "cluster": {"nodes": 64, "gpu": "h100"},
            "workload": {
                "trace": str(GPU / "pipeline-healthy/calls"),
                "checkpoint": {"every": "30min", "takes": "30s"},
            },
            "study": {"horizon": "30d", "trials": 20, "rehearsals": 1},
        }
        done = self.faultline("study", self.write("twin.yaml", scenario), "--json")
        row = json.loads(done.stdout)["rows"][0]
        self.assertAlmostEqual(row["interruptions"], 7.3, delta=2)
        self.assertAlmostEqual(row["goodput"]["mean"], 0.975, delta=0.01)
        self.assertEqual(row["rehearsed"]["kinds"]["stall"]["named"], 1)
