"""Installs Faultline with pip, in a new environment outside the checkout. scripts/test-package runs these."""

import json
import os
import re
import shutil
import sys
import tarfile
import zipfile

from program import BUILD, SOURCE, ProgramTest

CALLS = """
import faultline, pathlib, sys
assert faultline.__file__.startswith(sys.prefix)
assert pathlib.Path(faultline.__file__).with_name("py.typed").exists()
print(faultline.run("scenario.yaml", fidelity="step", set={"duration": "2s", "faults": [], "expect": []})["fidelity"])
print(faultline.diagnose("out")["diagnoses"][0]["class"])
try:
    faultline.estimate({"cluster": {"nodes": 0}})
except faultline.InputError as error:
    print("cluster.nodes" in str(error))
"""


class Installed(ProgramTest):
    def install(self, *packages):
        """The job's PyTorch stays in an environment of its own, further along the PATH."""
        self.execute(sys.executable, "-m", "venv", "env")
        self.bin = self.folder / "env/bin"
        self.execute(self.bin / "pip", "install", *packages)
        self.environment = os.environ | {
            "PATH": f"{self.bin}:{os.environ['PATH']}",
            "GLOO_SOCKET_IFNAME": "lo",
        }

    def faultline(self, *arguments):
        return self.execute(self.bin / "faultline", *arguments, env=self.environment)

    def use(self):
        self.faultline("init")
        self.assertIn(
            "PASSED",
            self.faultline("run", "scenario.yaml", "--out", "out", "--record").stdout,
        )
        self.assertIn("Chart.js", (self.folder / "out/report.html").read_text())
        self.assertEqual(
            self.execute(self.bin / "python", "-c", CALLS).stdout, "step\nS1\nTrue\n"
        )
        self.faultline("init", "--for", "drill")
        job = "torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node 2 --max-restarts 3 train.py --checkpoints {dir} --watchdog 60"
        drill = self.faultline(
            "drill", "--json", "--only", "crash,torn_checkpoint", "--", *job.split()
        )
        self.assertEqual(
            [case["passed"] for case in json.loads(drill.stdout)["cases"]], [True, True]
        )


class Wheel(Installed):
    def setUp(self):
        super().setUp()
        [self.wheel] = BUILD.glob("packages/faultline_testbed-*.whl")

    def test_it_needs_nothing_but_the_c_library(self):
        self.install("--no-index", self.wheel)
        self.use()
        [package] = self.folder.glob("env/lib/*/site-packages/faultline")
        for program in (
            "bin/faultline",
            "lib/faultline/log-copier",
            "lib/faultline/libfaultline-writes.so",
        ):
            for name, path in re.findall(
                r"(\S+) => (\S+)", self.execute("ldd", package / program).stdout
            ):
                if not re.match(r"lib(c|m|dl|rt|anl|pthread|resolv|util)\.so", name):
                    self.assertTrue(
                        path.startswith(str(package)), f"{program} loads {path}"
                    )

    def test_both_packages_have_a_licence_for_each_library(self):
        [tarball] = BUILD.glob("packages/faultline-*.tar.gz")
        with zipfile.ZipFile(self.wheel) as wheel, tarfile.open(tarball) as tar:
            for names in (wheel.namelist(), tar.getnames()):
                libraries = set(re.findall(r"/runtime/(\S+)", "\n".join(names)))
                licensed = set(re.findall(r"/licences/(\S+)\.txt", "\n".join(names)))
                self.assertLess(libraries | {"boost", "eigen3"}, licensed)
                self.assertTrue(any("simgrid" in name for name in libraries))
                self.assertEqual(
                    [
                        name
                        for name in libraries
                        if re.search("ns3|gsl|fortran|curl|ssl", name)
                    ],
                    [],
                )

    def test_the_notebook(self):
        self.install(self.wheel, "pandas", "matplotlib", "nbclient", "ipykernel")
        [copying] = re.findall(
            "(?m)^cp -r .*", (SOURCE / "docs/install.md").read_text()
        )
        self.execute("bash", "-c", copying, env=self.environment)
        shutil.copy(self.folder / "examples/capacity.ipynb", self.folder)
        self.execute(
            self.bin / "jupyter",
            "execute",
            "--inplace",
            "capacity.ipynb",
            env=self.environment,
        )
        shown = json.dumps(
            [cell.get("outputs") for cell in self.read_json("capacity.ipynb")["cells"]]
        )
        for part in ("parallelism.tp", "goodput.mean", "image/png", "<iframe"):
            self.assertIn(part, shown)
        table = "import faultline; print(*faultline.run('scenarios/faults/stall.yaml').to_pandas().loc[0, ['detector', 'class', 'verdict']])"
        self.assertEqual(
            self.execute(self.bin / "python", "-c", table).stdout,
            "faultline H1 right\n",
        )


class GitUrl(Installed):
    def test_pip_builds_it(self):
        self.install(f"git+file://{SOURCE}")
        self.use()
