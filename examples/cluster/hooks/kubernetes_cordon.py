#!/usr/bin/env python3
"""Cordons the Kubernetes nodes whose hardware a diagnosis blames. It has not been run on a cluster."""

import subprocess

from event import nodes_to_take, read_event, reason_for

event = read_event()
for node in nodes_to_take(event):
    subprocess.run(
        [
            "kubectl",
            "annotate",
            "--overwrite",
            "node",
            node,
            f"faultline-reason={reason_for(event)}",
        ],
        check=True,
    )
    subprocess.run(["kubectl", "cordon", node], check=True)
