#!/usr/bin/env python3
"""Drains the Slurm nodes whose hardware a diagnosis blames, with its evidence as the reason."""

import subprocess

from event import nodes_to_take, read_event, reason_for

event = read_event()
for node in nodes_to_take(event):
    subprocess.run(
        [
            "scontrol",
            "update",
            f"NodeName={node}",
            "State=DRAIN",
            f"Reason={reason_for(event)}",
        ],
        check=True,
    )
