"""report.html in headless Chromium, and trace.json."""

import html
import itertools
import json
import re
import shutil
import xml.etree.ElementTree as xml

from program import SOURCE, THROTTLE, ProgramTest

HOSTILE = '</script><img src=x onerror="document.title=1"><b id=forged>&amp; {} \'=1+1'

BEFORE = """<script>
const problems = [];
addEventListener('error', event => problems.push(event.message), true);
addEventListener('securitypolicyviolation', event => problems.push(event.blockedURI));
</script>"""

AFTER = """<script>
function colours(canvas) {
  const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
  return new Set(new Uint32Array(data.buffer)).size;
}
const pictures = new Set();
for (const button of document.querySelectorAll('button')) {
  button.click();
  pictures.add(button.closest('figure').querySelector('canvas').toDataURL());
}
document.head.dataset.seen = JSON.stringify({
  problems,
  verdict: document.body.firstElementChild.innerText,
  text: document.body.innerText,
  forged: document.querySelectorAll('img, #forged').length,
  pictures: pictures.size,
  is_too_wide: document.documentElement.scrollWidth > innerWidth,
  figures: [...document.querySelectorAll('figure')].map(figure => ({
    kind: figure.dataset.kind,
    colours: [...figure.querySelectorAll('canvas')].map(colours),
    data: JSON.parse(figure.querySelector('script').textContent),
  })),
});
</script>"""

# The browser resolves no name, so it reaches nothing.
CHROMIUM = [
    *(
        "chromium",
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--no-first-run",
        "--disable-dev-shm-usage",
    ),
    *(
        "--disable-background-networking",
        "--disable-component-update",
        "--no-proxy-server",
    ),
    *("--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1200,900", "--dump-dom"),
]


def worst_row(rows, figure, column):
    return max(rows, key=lambda row: row[figure][column] or 0)["label"]


def figure_of(page, kind):
    return next(figure["data"] for figure in page["figures"] if figure["kind"] == kind)


class Report(ProgramTest):
    def open(self, folder, kinds):
        if not shutil.which("chromium"):
            self.skipTest("there is no chromium to draw the page")
        source = (self.folder / folder / "report.html").read_text()
        probed = self.write(
            "probed.html", source.replace("<head>", "<head>" + BEFORE, 1) + AFTER
        )
        dom = self.execute(
            *CHROMIUM, f"--user-data-dir={self.folder}/profile", self.folder / probed
        ).stdout
        page = json.loads(html.unescape(re.search('<head data-seen="([^"]*)"', dom)[1]))
        self.assertEqual(
            (page["problems"], page["forged"], page["is_too_wide"]), ([], 0, False)
        )
        self.assertEqual({figure["kind"] for figure in page["figures"]}, kinds)
        for figure in page["figures"]:
            self.assertGreater(min(figure["colours"], default=0), 20, figure["kind"])
        return page

    def data_of(self, folder, kind):
        source = (self.folder / folder / "report.html").read_text()
        return json.loads(
            re.search(
                f'data-kind="{kind}"><script[^>]*>(.*?)</script>', source, re.DOTALL
            )[1]
        )

    def test_a_slow_majority_shows_and_lost_reports_do_not(self):
        fault = "faults.0={kind: throttle, at: 10s, factor: 1.5, ranks: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}"
        self.faultline(
            "run",
            THROTTLE,
            "--set",
            fault,
            "--set",
            "expect=",
            "--set",
            "telemetry.loss=3%",
            "--out",
            "out",
        )
        rows = self.data_of("out", "heat")["all"]
        self.assertEqual(
            [row["work"][25] > 140 for row in rows], [True] * 10 + [False] * 6
        )
        self.assertNotIn(-1, [value for row in rows for value in row["waiting"]])

    def test_steps_and_peers_outlast_a_dropped_replica(self):
        flags = (
            "--set",
            "faults.0.rank=1",
            "--set",
            "expect=",
            "--set",
            "workload.checkpoint={every: 20s, takes: 9s}",
        )
        self.faultline(
            "run",
            SOURCE / "scenarios/recovery/drop-replica.yaml",
            *flags,
            "--out",
            "out",
            "--record",
        )
        self.assertEqual(len(self.data_of("out", "heat")["close"]), 24)
        self.faultline("diagnose", "out", "--out", "found")
        ran, replayed = (
            self.data_of(folder, "steps")["points"] for folder in ("out", "found")
        )
        self.assertGreater(len(replayed), 0.6 * len(ran))
        self.assertLess(
            max(time for _, time in replayed), 1.1 * max(time for _, time in ran)
        )

    def test_an_empty_recording_gets_no_clean_verdict(self):
        self.faultline("run", THROTTLE, "--out", "out", "--record")
        self.write("out/telemetry/reports.bin", "")
        self.assertIn(
            "holds no report",
            self.faultline("diagnose", "out", "--out", "found").stderr,
        )
        self.assertIn(
            '<header class="doubtful">', (self.folder / "found/report.html").read_text()
        )

    def test_a_run_shows_its_fault_detection_and_recovery(self):
        name = "name=" + json.dumps(HOSTILE)
        self.faultline(
            "run",
            SOURCE / "scenarios/recovery/replace.yaml",
            "--set",
            name,
            "--out",
            "out",
        )
        page = self.open("out", {"steps", "heat"})
        self.assertRegex(page["verdict"], "^PASSED")
        self.assertIn(HOSTILE, page["verdict"])
        self.assertEqual(page["pictures"], 3)
        result = self.read_json("out/result.json")
        marks = {
            (mark["kind"], mark["at"]) for mark in figure_of(page, "steps")["marks"]
        }
        self.assertIn(("fault", result["injected"][0]["at_s"]), marks)
        self.assertIn(
            ("detection", result["detectors"]["faultline"]["diagnoses"][0]["at_s"]),
            marks,
        )
        self.assertIn(("recovery", result["recoveries"][0]["at_s"]), marks)
        for detector in result["detectors"]:
            self.assertIn(detector, page["text"].partition("side by side")[2])

    def test_one_slow_rank_stands_out_among_16384(self):
        step = [
            {"op": "compute", "time": "900ms"},
            {"op": "all_reduce", "size": "1MiB", "group": "tp"},
        ]
        scenario = {
            "duration": "16s",
            "cluster": {"nodes": 2048},
            "workload": {"parallelism": {"tp": 8}, "step": step},
            "faults": [{"kind": "throttle", "rank": 9000, "at": "6s", "factor": 1.5}],
        }
        self.faultline(
            "run", self.write("large.yaml", scenario), "--out", "out", "--record"
        )
        heat = figure_of(self.open("out", {"steps", "heat"}), "heat")
        self.assertLessEqual(len(heat["all"]), 128)
        self.assertEqual(
            [row["label"] for row in heat["all"] if row["work"][10] > 110],
            ["8960-9087"],
        )
        self.assertEqual([row for row in heat["all"] if row["work"][3] > 110], [])
        self.assertEqual(worst_row(heat["close"], "work", 10), "9000")
        for name in ("report.html", "trace.json"):
            self.assertLess((self.folder / "out" / name).stat().st_size, 1 << 20)

    def test_diagnose_follows_the_waits_to_the_origin(self):
        self.faultline(
            "run", SOURCE / "scenarios/faults/stall.yaml", "--out", "out", "--record"
        )
        [origin] = self.read_json("out/result.json")["injected"][0]["ranks"]
        for source, kinds in (
            ("out/telemetry", {"steps", "heat"}),
            ("out/flight", set()),
        ):
            self.faultline("diagnose", source, "--out", "found")
            page = self.open("found", kinds)
            self.assertRegex(page["verdict"], f"^H1 .* on rank {origin}")
            self.assertRegex(
                page["text"],
                rf"(?s)The chain of waits.* for rank {origin} in .*Held up in all: 15\.",
            )

    def test_a_suite_shows_confusion_latency_and_strength(self):
        self.faultline("init", "--for", "suite")
        detectors = "detectors=" + json.dumps(
            [{"name": "faultline", "label": HOSTILE}, "ccl-d"]
        )
        flags = (
            "--set",
            detectors,
            "--set",
            "campaign.runs=12",
            "--set",
            "name=" + json.dumps(HOSTILE),
        )
        self.faultline(
            "suite", "campaign.yaml", *flags, "--out", "out", "--junit", "junit.xml"
        )
        page = self.open("out", {"latency", "strength"})
        self.assertRegex(page["verdict"], "^PASSED")
        self.assertIn(HOSTILE, page["text"].partition("Confusion matrices")[2])
        curve = figure_of(page, "latency")["series"][0]
        summary = self.read_json("out/result.json")["detectors"][HOSTILE]
        self.assertEqual(curve["name"], HOSTILE)
        self.assertEqual(curve["points"][-1][0], summary["latency_s"]["max"])
        self.assertEqual(
            next(xml.parse(self.folder / "junit.xml").iter("testcase")).get("name"),
            HOSTILE + "#0",
        )

    def test_a_study_shows_goodput_and_losses(self):
        self.faultline("init", "--for", "study")
        flags = (
            "--set",
            "study.recovery.detection_time=1min",
            "--set",
            "cluster.nodes=8",
        )
        self.faultline(
            "study",
            "study.yaml",
            *flags,
            "--set",
            "name=" + json.dumps(HOSTILE),
            "--out",
            "out",
        )
        page = self.open("out", {"bars", "goodput", "losses"})
        result = self.read_json("out/result.json")
        self.assertRegex(page["verdict"], "^Choose")
        self.assertIn(f"{100 * result['best']['goodput']['mean']:.2f}%", page["text"])
        goodput = figure_of(page, "goodput")
        self.assertEqual(
            [curve["name"] for curve in goodput["series"]],
            ["policy restart", "policy replace"],
        )
        first = result["rows"][0]["goodput"]
        self.assertEqual(
            goodput["series"][0]["points"][0][1:],
            [100 * x for x in (first["mean"], *first["ci95"])],
        )
        lost = sum(cause["values"][0] for cause in figure_of(page, "losses")["series"])
        self.assertAlmostEqual(lost, 100 - 100 * first["mean"])

    def test_a_slow_link_stands_out_on_the_wire(self):
        self.faultline(
            "run", SOURCE / "scenarios/faults/link-degrade.yaml", "--out", "out"
        )
        heat = self.data_of("out", "heat")
        [rank] = self.read_json("out/result.json")["injected"][0]["ranks"]
        self.assertEqual(heat["figure"], "wire")
        self.assertGreater(heat["all"][rank]["wire"][-3], 150)
        self.assertLess(heat["all"][rank]["wire"][3], 110)

    def test_the_trace_is_on_one_clock_around_the_fault(self):
        flags = (
            "--set",
            "duration=100s",
            "--set",
            "faults.0.at=40s",
            "--set",
            "telemetry.clock_skew=30s",
        )
        self.faultline("run", THROTTLE, *flags, "--out", "out", "--record")
        events = self.read_json("out/trace.json")["traceEvents"]
        names = {
            (event["pid"], event["tid"]): event["args"]["name"]
            for event in events
            if event["ph"] == "M"
        }
        self.assertTrue(any(name.startswith("rank 5 (") for name in names.values()))
        self.assertIn(
            ("throttle", 40),
            {(e["name"], e["ts"] // 10**6) for e in events if e["ph"] == "i"},
        )
        slices = sorted(
            (e["pid"], e["tid"], e["ts"], e["ts"] + e["dur"])
            for e in events
            if e["ph"] == "X"
        )
        self.assertLess(25e6, min(start for _, _, start, _ in slices))
        self.assertLess(max(end for *_, end in slices), 65e6)
        # Perfetto drops a slice that overlaps another of its track.
        for first, second in itertools.pairwise(slices):
            self.assertIn(first[:2], names)
            self.assertTrue(
                first[:2] != second[:2] or first[3] <= second[2], (first, second)
            )
