"""Holds the JSON Schema to the loader, which lists what it accepts when it is given nonsense."""

import copy
import json
import re

import jsonschema
import yaml
from program import SOURCE, ProgramTest

NONSENSE = "zzzzzzzzzzzzzzzzzzzzzzzz"
PAUSE = {"every": "1min", "takes": "1s"}
BLOCK = {"per_1000_days": 1}

# Between them and what `check` fills in, these have every map and every choice of the schema.
SAMPLES = [
    {
        "cluster": {
            "nodes": 2,
            "gpu": {"preset": "h100", "vendor": "nvidia"},
            "cross_vendor": "direct",
            "host": {},
        },
        "workload": {
            "model": {"layers": 2, "hidden": 256},
            "checkpoint": PAUSE,
            "noise": {"gc_pause": dict(PAUSE), "lone_work": {"every": 10, "factor": 2}},
        },
        "communicator": {"protocol": "ll"},
        "faults": [
            {"kind": "mismatch", "rank": 1, "at": "1s"},
            {"kind": "link_drop", "rank": 1, "at": "1s"},
            {"kind": "stall", "rank": 1, "at": "1s", "place": "call"},
            {
                "kind": "corrupt",
                "rank": 1,
                "step": 5,
                "during": "checkpoint",
                "what": "nan",
            },
        ],
        "detectors": [{"name": "mine", "command": "true"}],
        "expect_job": {"survives": True},
        "expect": [{"class": "H2", "ranks": [1], "component": "software"}],
        "study": {
            "failures": {"mix": {"crash": "100%"}, "racks": BLOCK, "switches": BLOCK}
        },
    },
    {
        "cluster": {"pools": [{"nodes": 1, "gpu": "a100"}]},
        "workload": {
            "step": [
                {"repeat": 2, "step": [{"op": "all_reduce", "size": "1MiB"}]},
                {"op": "recv", "size": "1MiB", "from": "previous"},
                {"op": "send", "size": "1MiB", "to": "next"},
            ]
        },
    },
    {
        "cluster": {"nodes": 1},
        "workload": {"model": "llama3-8b"},
        "campaign": {"runs": 1},
    },
    {
        "cluster": {"nodes": 1},
        "workload": {
            "model": {
                "layers": 2,
                "hidden": 256,
                "mla": dict.fromkeys(("kv_lora", "qk_nope", "qk_rope", "v"), 64),
            },
            "framework": {"preset": "fsdp1"},
        },
        "study": {
            "failures": {
                "trace": "failures.csv",
                "trace_nodes": 9,
                "causes": [{"words": "fan", "kind": "throttle"}],
            }
        },
    },
    {
        "cluster": {"nodes": 1, "gpus_per_node": 2},
        "workload": {"trace": "traces", "links": "recorded"},
    },
]
FAILURES = "time,node,cause\n2025-01-01,a,fan\n2025-02-01,b,fan\n"
REDUCTION = {"Collective name": "allreduce", "In msg nelems": 1024, "dtype": "Float"}
EVENTS = [
    event | {"ts": 1000 * step + start, "dur": length}
    for step in range(4)
    for start, length, event in (
        (0, 1000, {"name": f"ProfilerStep#{step}"}),
        (0, 800, {"cat": "kernel", "name": "gemm"}),
        (800, 200, {"cat": "kernel", "name": "ncclKernel", "args": REDUCTION}),
    )
]


class Schema(ProgramTest):
    def setUp(self):
        super().setUp()
        self.schema = json.loads(self.faultline("schema").stdout)
        jsonschema.Draft7Validator.check_schema(self.schema)
        self.validator = jsonschema.Draft7Validator(self.schema)
        self.write("failures.csv", FAILURES)
        (self.folder / "traces").mkdir()
        trace = {"distributedInfo": {"rank": 0, "world_size": 2}, "traceEvents": EVENTS}
        self.write("traces/0.json", json.dumps(trace))

    def filled_in(self, path):
        return json.loads(self.faultline("check", path, "--json").stdout)

    def forms_for(self, form, value):
        """The maps, lists and choices of the schema that a value fits."""
        if "$ref" in form:
            yield from self.forms_for(
                self.validator.resolver.resolve(form["$ref"])[1], value
            )
        for option in form.get("anyOf", []):
            yield from self.forms_for(option, value)
        if {"properties", "items", "enum"} & form.keys() and self.validator.evolve(
            schema=form
        ).is_valid(value):
            yield form

    def places(self, form, value, path=()):
        for fitting in self.forms_for(form, value):
            if "items" in fitting:
                for i, entry in enumerate(value):
                    yield from self.places(fitting["items"], entry, (*path, i))
                continue
            yield path, fitting
            for key in value if "properties" in fitting else []:
                yield from self.places(
                    fitting["properties"][key], value[key], (*path, key)
                )

    def loaders_choices(self, sample, path, is_map):
        broken = copy.deepcopy(sample)
        *parents, last = (*path, NONSENSE) if is_map else path
        place = broken
        for key in parents:
            place = place[key]
        place[last] = NONSENSE
        error = self.faultline(
            "check", self.write("broken.yaml", broken), status=2
        ).stderr
        listed = re.search(r"use one of: (.*?)( \(in case|$)", error)
        return set(listed[1].split(", ")) if listed else set()

    def test_it_has_the_keys_and_choices_of_the_loader(self):
        detectors = json.loads(self.faultline("list", "detectors", "--json").stdout)[
            "detectors"
        ]
        samples = [
            *SAMPLES,
            SAMPLES[1]
            | {"detectors": [{"name": entry["name"]} for entry in detectors]},
        ]
        samples += [
            self.filled_in(self.write("sample.yaml", sample)) for sample in SAMPLES[:2]
        ]
        accepted = {}
        for sample in samples:
            for path, form in self.places(self.schema["else"], sample):
                names = frozenset(form.get("properties") or form["enum"])
                if not accepted.get(names, set()) >= names:
                    found = self.loaders_choices(sample, path, "properties" in form)
                    accepted[names] = accepted.get(names, set()) | found

        listed = set()
        json.loads(
            json.dumps(self.schema["definitions"]),
            object_hook=lambda form: listed.add(names_in(form)) or form,
        )
        # A word that stands in place of a value, and the words for true and false, are not listed in errors.
        for names in (
            names for names in listed if len(names) > 1 and "true" not in names
        ):
            self.assertEqual(accepted.get(names), names)

    def test_every_example_is_valid_as_written_and_filled_in(self):
        files = [
            path
            for folder in ("scenarios", "campaigns", "cli")
            for path in (SOURCE / folder).rglob("*.yaml")
        ]
        self.assertGreater(len(files), 50)
        for path in files:
            self.assertEqual(
                [
                    error.message
                    for error in self.validator.iter_errors(
                        yaml.safe_load(path.read_text())
                    )
                ],
                [],
                path,
            )
        for sample in SAMPLES:
            self.validator.validate(self.filled_in(self.write("sample.yaml", sample)))

    def test_both_agree_on_values_as_people_type_them(self):
        good = [
            ("gpu", "H100"),
            ("nodes", "1_024"),
            ("nic", {"bandwidth": "400G"}),
            ("fabric", {"oversubscription": "2:1"}),
            ("nic", {"bandwidth": "400 Gb/s"}),
            ("nic", {"latency": "0.05 s"}),
        ]
        bad = [
            ("gpu", "h1000"),
            ("nodes", -1),
            ("nodes", "1_5"),
            ("nic", {"bandwidth": "400gb"}),
            ("nic", {"latency": 5}),
            ("ndoes", 1),
        ]
        for key, value in good + bad:
            scenario = {
                "cluster": {"nodes": 1, key: value},
                "workload": {"model": "llama3-8b"},
            }
            is_good = (key, value) in good
            self.assertEqual(self.validator.is_valid(scenario), is_good, scenario)
            self.faultline(
                "check", self.write("typed.yaml", scenario), status=0 if is_good else 2
            )


def names_in(form):
    return frozenset(form.get("properties") or form.get("enum") or [])
