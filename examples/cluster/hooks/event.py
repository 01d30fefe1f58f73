"""What the hooks share: the event, and a limit on how many nodes they take."""

import fcntl
import json
import os
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Event = dict[str, Any]

HOUR_S = 3600


def read_event() -> Event:
    """Exits quietly for one that is only a suspicion, or is over."""
    event: Event = json.load(sys.stdin)
    if event["event"] == "cleared" or event["action"] == "wait":
        sys.exit()
    return event


def reason_for(event: Event) -> str:
    """Slurm would take a leading quote for its own syntax, so only plain characters pass."""
    reason = f"faultline: {event['class']} {event['component']} in {event['job']}: {event['evidence']}"
    return re.sub(r"[^\w .,:;()/%-]", "_", reason)[:250]


def nodes_of(event: Event) -> list[str]:
    """A job says what its hosts are called, so a name must not be able to mean a list of nodes, or a flag."""
    for host in event["hosts"]:
        if (
            not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", host)
            or host.upper() == "ALL"
        ):
            sys.exit(f"{host!r} is not the name of a node")
    return list(event["hosts"])


def nodes_to_take(event: Event) -> Iterator[str]:
    """Only for evidence against the hardware of a certain node, and no more in an hour than the limit.

    A node counts once the loop over these has gone on, so not if taking it has failed.
    """
    if event["action"] != "drain" or (event["ambiguous"] and len(event["hosts"]) > 1):
        return
    most = int(os.environ.get("FAULTLINE_MOST_NODES", "2"))
    folder = Path(
        os.environ.get("STATE_DIRECTORY", Path.home() / ".local/state/faultline")
    )
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "nodes-taken", "a+") as ledger:
        fcntl.flock(ledger, fcntl.LOCK_EX)
        ledger.seek(0)
        taken = {
            node
            for at, node in map(str.split, ledger)
            if float(at) > time.time() - HOUR_S
        }
        wanted = [node for node in nodes_of(event) if node not in taken]
        if len(taken) + len(wanted) > most:
            sys.exit(
                f"{', '.join(wanted)} must be left to people, as the limit is {most} nodes in an hour"
            )
        for node in wanted:
            yield node
            print(time.time(), node, file=ledger, flush=True)
