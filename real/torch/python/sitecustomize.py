"""Python runs this at start-up, since faultline has put its folder first on PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys


def _run_the_users_own() -> None:
    """This file hides any other sitecustomize, which must still run."""
    here = os.path.dirname(os.path.abspath(__file__))
    others = [folder for folder in sys.path if os.path.abspath(folder) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        module = sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


# A launcher may run on an older Python than PyTorch needs, and has no use for the probe.
if os.environ.get("FAULTLINE_PROBE") and sys.version_info >= (3, 9):
    from faultline_probe import start

    start.when_a_job_begins()
_run_the_users_own()
