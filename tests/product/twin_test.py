"""Recordings and profiler traces, as workloads and as evidence."""

import gzip
import json
import statistics

from pytorch import TRAIN
from recordings import RecordedTest


def pipeline_trace(rank, work):
    """Two stages of four replicas, as the profiler writes them. `work` gives a rank's microseconds in a step."""
    stage, replica = divmod(rank, 4)
    events, start = [], 0

    def kernel(name, since, until, **details):
        events.append(
            {
                "cat": "kernel",
                "name": name,
                "ts": start + since,
                "dur": until - since,
                "args": details,
            }
        )

    def call(name, group, ranks, since, until, **details):
        details |= {
            "Collective name": name,
            "Process Group Name": f"{group} of {list(ranks)}",
            "Process Group Description": group,
            "Process Group Ranks": str(list(ranks)),
        }
        kernel(
            "ncclDevKernel",
            since,
            until,
            **details,
            **{"Out msg nelems": 1000, "dtype": "Byte"},
        )

    for step in range(8):
        sent = work(replica, step)
        ends = [work(each, step) + 100 + work(each + 4, step) for each in range(4)]
        if stage == 0:
            kernel("gemm", 0, sent)
            call(
                "send",
                "pp",
                [replica, rank + 4],
                sent,
                sent + 100,
                **{"Dst Rank": rank + 4},
            )
        else:
            call("recv", "pp", [replica, rank], 0, sent + 100, **{"Src Rank": replica})
            kernel("gemm", sent + 100, ends[replica])
        end = max(ends) + 500
        call(
            "all_reduce",
            "world",
            range(8),
            ends[replica] if stage else sent + 100,
            end - 400,
        )
        call("all_reduce", "dp", range(4 * stage, 4 * stage + 4), end - 400, end)
        events.append({"name": f"ProfilerStep#{step}", "ts": start, "dur": end})
        start += end
    return {"distributedInfo": {"rank": rank, "world_size": 8}, "traceEvents": events}


class Twin(RecordedTest):
    def run_twin(self, folder, nodes, **more):
        scenario = {
            "cluster": {"nodes": nodes, "gpus_per_node": 1},
            "workload": {"trace": str(folder)},
            "detectors": ["faultline"],
        }
        file = self.write("twin.yaml", scenario | more)
        return json.loads(self.faultline("run", file, "--json").stdout)

    def test_a_pipelines_profile_replays_and_names_its_cause(self):
        (self.folder / "traces").mkdir()
        for cause, ranks, step_s, work in (
            (
                "slow_worker",
                [1],
                0.0306,
                lambda rank, _: 20_000 if rank == 1 else 10_000,
            ),
            (
                "sequence_imbalance",
                [],
                0.0286,
                lambda rank, step: 14_000 if (rank + step) % 2 else 6000,
            ),
        ):
            with self.subTest(cause):
                for rank in range(8):
                    self.write(f"traces/{rank}.json", pipeline_trace(rank, work))
                self.faultline("diagnose", "traces", "--out", "out")
                result = self.read_json("out/result.json")
                first = result["causes"][0]
                self.assertEqual((first["cause"], first["ranks"]), (cause, ranks))
                self.assertAlmostEqual(result["step_s"], step_s, delta=1e-4)
                self.assertAlmostEqual(first["step_s_without"], 0.0206, delta=1e-4)
                self.assertEqual(
                    [rank for each in result["diagnoses"] for rank in each["ranks"]],
                    ranks,
                )
                twin = self.run_twin(self.folder / "traces", 8, duration="3s")
                self.assertAlmostEqual(twin["steps"]["median_s"] / step_s, 1, delta=0.1)

    def test_a_cut_or_foreign_file_is_refused(self):
        text = b'{"traceEvents": [' + b'{"name": "aten::add", "ts": 1, "dur": 1},' * 99
        file = self.write(
            "twin.yaml", "{cluster: {nodes: 1}, workload: {trace: traces}}"
        )
        self.assertIn("does not exist", self.faultline("run", file, status=2).stderr)
        (self.folder / "traces").mkdir()
        for content, cause in (
            (gzip.compress(text)[:-12], "cut off"),
            (b'{"loss": 1}', "no profiler trace"),
            (b"rank,step", "not JSON"),
        ):
            (self.folder / "traces/0.json.gz").write_bytes(content)
            self.assertIn(cause, self.faultline("run", file, status=2).stderr)

    def test_a_recording_runs_as_it_was_made_and_wider_with_a_fault(self):
        for layout in ("fsdp", "pipeline"):
            with self.subTest(layout):
                command = ["python3", TRAIN, "--layout", layout, "--steps", 30]
                calls = self.recorded(
                    f"twin-{layout}",
                    "calls",
                    "never said",
                    "run",
                    self.scenario(command, ranks=2),
                )
                with gzip.open(calls / "rank-0.json.gz") as file:
                    events = json.load(file)["traceEvents"]
                steps = [each["dur"] / 1e6 for each in events if each["cat"] == "step"]
                self.assertEqual(len(steps), 25)
                twin = self.run_twin(calls, 2, duration=f"{sum(steps):.3f}s")
                self.assertAlmostEqual(
                    twin["steps"]["median_s"] / statistics.median(steps), 1, delta=0.2
                )
                self.run_twin(
                    calls,
                    64,
                    duration="90s",
                    faults=[{"kind": "stall", "rank": 41, "at": "20s"}],
                    expect=[{"class": "H1", "ranks": [41]}],
                )
