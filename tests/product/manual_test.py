"""Runs the commands that the README and the manual show, and checks what the installing ones leave."""

import os
import re
import shlex
import shutil

import yaml
from program import BUILD, SOURCE, ProgramTest

PAGES = [
    SOURCE / "README.md",
    SOURCE / "CHANGELOG.md",
    *sorted((SOURCE / "docs").glob("*.md")),
]
BLOCK = re.compile(
    r"^(<!-- needs [^\n]*-->\n)?```sh\n(.*?)^```", re.MULTILINE | re.DOTALL
)


class Manual(ProgramTest):
    def run_page(self, name):
        """A block after a comment that begins with "needs" cannot run here; test_flags still looks at it."""
        for folder in ("scenarios", "campaigns", "examples"):
            (self.folder / folder).symlink_to(SOURCE / folder)
        (self.folder / "build").symlink_to(BUILD)
        blocks = [
            block
            for needs, block in BLOCK.findall((SOURCE / name).read_text())
            if not needs
        ]
        self.assertTrue(blocks)
        environment = os.environ | {"PATH": f"{BUILD}:{os.environ['PATH']}"}
        # Open MPI would refuse root and more ranks than cores, and listen beyond loopback.
        environment |= {
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        }
        environment |= {
            "OMPI_MCA_rmaps_base_oversubscribe": "1",
            "OMPI_MCA_oob_tcp_if_include": "lo",
        }
        return self.execute(
            "bash", "-euxo", "pipefail", "-c", "".join(blocks), env=environment
        ).stdout

    def test_other_pages(self):
        for page in PAGES[1:]:
            if page.name not in ("install.md", "tutorial.md") and any(
                not needs for needs, _ in BLOCK.findall(page.read_text())
            ):
                with self.subTest(page.name):
                    self.setUp()
                    self.run_page(page)

    def test_the_whole_tutorial_in_an_empty_folder(self):
        blocks = BLOCK.findall((SOURCE / "docs/tutorial.md").read_text())
        printed = self.execute(
            "bash",
            "-euxo",
            "pipefail",
            "-c",
            "".join(block for _, block in blocks),
            env=os.environ
            | {"PATH": f"{BUILD}:{os.environ['PATH']}", "GLOO_SOCKET_IFNAME": "lo"},
        ).stdout
        for rank in (13, 6, 1234):
            self.assertRegex(printed, f"on rank {rank}, .*RIGHT")

    def test_readme(self):
        # These build and install, which a test must not: they stand for the program, and for the test that is running.
        # live_test.py and drill_test.py run the PyTorch examples.
        (self.folder / "scripts").mkdir()
        for name, command in (
            ("run", 'faultline run "$@"'),
            (
                "with-pytorch",
                'test "$*" = "scripts/run examples/pytorch/stall.yaml" -o "$*" = scripts/drill',
            ),
            ("test", "true"),
        ):
            (
                self.folder / self.write(f"scripts/{name}", f"#!/bin/sh\n{command}\n")
            ).chmod(0o755)
        printed = self.run_page("README.md")
        excerpt = re.search(
            r"^```text\n(.*?)^```",
            (SOURCE / "README.md").read_text(),
            re.MULTILINE | re.DOTALL,
        )[1]
        self.assertIn(excerpt, printed)

    def test_the_page_of_keys_is_what_the_program_declares(self):
        self.assertEqual(
            (SOURCE / "docs/keys.md").read_text(),
            self.faultline("list", "keys").stdout,
            "run: build/faultline list keys > docs/keys.md",
        )

    def test_tarball(self):
        self.execute(
            "cpack",
            "-G",
            "TGZ",
            "--config",
            BUILD / "CPackConfig.cmake",
            "-B",
            "packages",
        )
        [tarball] = self.folder.glob("packages/faultline-*.tar.gz")
        self.execute(
            "tar", "-xf", tarball, "--strip-components=1", "--one-top-level=moved"
        )
        program = self.folder / "moved/bin/faultline"
        from_outside = {
            name.split(".")[0]
            for name, path in re.findall(
                r"(\S+) => (\S+)", self.execute("ldd", program).stdout
            )
            if not path.startswith(str(self.folder))
            # Conda's compiler has the program look in its own folder first, which other machines lack.
            and not (
                path.startswith(str(BUILD / "conda"))
                and (self.folder / "moved/lib/faultline/runtime" / name).exists()
            )
        }
        self.assertLessEqual(
            from_outside,
            {
                "libc",
                "libm",
                "libdl",
                "librt",
                "libanl",
                "libpthread",
                "libresolv",
                "libutil",
            },
        )
        self.execute(
            program,
            "run",
            self.folder / "moved/share/faultline/scenarios/faults/throttle.yaml",
            cwd="/",
        )

    def test_a_build_names_all_the_libraries_that_it_lacks(self):
        hidden = [
            f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("CLI11", "yaml-cpp")
        ]
        said = self.execute(
            "cmake", "-S", SOURCE, "-B", "bare", *hidden, status=1
        ).stderr
        self.assertRegex(said, "apt-get install.* libcli11-dev.* libyaml-cpp-dev")

    def test_install(self):
        if not shutil.which("dpkg-shlibdeps") or (BUILD / "conda").exists():
            self.skipTest("a .deb is made only from Debian's packages")
        self.run_page("docs/install.md")
        [package] = self.folder.glob("packages/faultline_*.deb")
        depends = self.execute("dpkg-deb", "--field", package, "Depends").stdout
        self.assertIn("simgrid", depends)
        self.assertNotRegex(depends, "nccl|cuda")
        self.execute("dpkg-deb", "--extract", package, "unpacked")
        shutil.move(self.folder / "local", self.folder / "moved")
        for prefix in (self.folder / "unpacked/usr", self.folder / "moved"):
            program = prefix / "bin/faultline"
            examples = self.execute(
                program, "list", "examples", cwd="/"
            ).stdout.splitlines()
            self.assertTrue(all(path.startswith(str(prefix)) for path in examples))
            [example] = (
                path for path in examples if path.endswith("faults/throttle.yaml")
            )
            self.execute(program, "run", example, "--out", self.folder / "out", cwd="/")
            self.assertTrue(
                (prefix / "lib/faultline/libnccl-profiler-faultline.so").exists()
            )
            self.assertTrue((prefix / "include/faultline/faultline_plugin.h").exists())
            self.execute(prefix / "lib/faultline/log-copier")
            loaded = self.execute(
                program,
                "attach",
                "--",
                "python3",
                "-c",
                "import faultline_probe as p; print(p.__file__)",
            ).stdout
            self.assertTrue(loaded.startswith(str(prefix)), loaded)
            for path in (
                path
                for path in prefix.rglob("*")
                if path.is_file() and path.suffix != ".so"
            ):
                self.assertFalse(
                    path.is_symlink() or f"{SOURCE}/".encode() in path.read_bytes(),
                    path,
                )

    def test_the_ci_job_passes_on_its_baseline_and_fails_on_a_worse_detector(self):
        steps = yaml.safe_load((SOURCE / "examples/ci/gate.yml").read_text())["jobs"][
            "gate"
        ]["steps"]
        [gate] = (
            shlex.split(step["run"])[1:]
            for step in steps
            if step.get("run", "").startswith("faultline")
        )
        campaign = self.faultline("init", "-", "--for", "suite").stdout.replace(
            "runs: 40", "runs: 4"
        )
        self.faultline(
            "suite",
            self.write("campaign.yaml", campaign),
            "--write-baseline",
            "baseline.json",
        )
        self.faultline(*gate)
        self.faultline(
            *gate,
            "--set",
            "detectors.0={name: faultline, hang_after: 1h, slow_compute: 9}",
            status=1,
        )
        self.assertIn("Regression", (self.folder / "out/report.html").read_text())

    def test_flags(self):
        text = "".join(page.read_text() for page in PAGES)
        shown = re.findall(
            r"(?:^|[`/ ])faultline ([a-z]+) ([^`\n&]*--[^`\n&]*)", text, re.MULTILINE
        )
        self.assertGreater(len(shown), 20)
        helps = {
            command: self.faultline(command, "--help").stdout for command in dict(shown)
        }
        for command, rest in shown:
            for flag in re.findall(r"--[a-z-]+", f" {rest}".split(" -- ")[0]):
                self.assertRegex(helps[command], rf"{flag}\b")

    def test_links(self):
        for page in PAGES:
            for path, anchor in re.findall(
                r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()
            ):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), f"{page}: {path}")
                titles = (
                    re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                    if anchor
                    else [""]
                )
                self.assertIn(
                    anchor,
                    [
                        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
                        for title in titles
                    ],
                    page,
                )

    def test_the_architecture_page_names_what_is_there(self):
        page = (SOURCE / "docs/architecture.md").read_text()
        paths = re.findall(r"`((?:[a-z]+/)+[\w*]+\.\w+)`", page)
        self.assertGreater(len(paths), 10)
        for path in paths:
            self.assertTrue("KIND" in path or list(SOURCE.glob(path)), path)
        for library in [
            *SOURCE.glob("*/CMakeLists.txt"),
            *SOURCE.glob("runner/*/CMakeLists.txt"),
        ]:
            if "faultline_library" in library.read_text():
                self.assertRegex(page, rf"(?m)^\|[^|]*[`/]{library.parent.name}/`")

    def test_whole_scenarios_are_valid(self):
        blocks = re.findall(
            r"^```yaml\n(.*?)^```",
            "".join(page.read_text() for page in PAGES),
            re.MULTILINE | re.DOTALL,
        )
        whole = [block for block in blocks if "cluster:" in block]
        self.assertGreater(len(whole), 2)
        for block in whole:
            self.faultline("check", self.write("shown.yaml", block))
