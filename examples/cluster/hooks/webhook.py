#!/usr/bin/env python3
"""Posts each diagnosis to the URL in FAULTLINE_WEBHOOK, with a `text` that chat services show."""

import html
import json
import os
import sys
import urllib.request

from event import read_event

event = read_event()
event.pop("stacks", None)
# Angle brackets would let a job's name mention everyone.
event["text"] = html.escape(
    f"{event['class']} in {event['job']}: {event['evidence']}", quote=False
)
try:
    request = urllib.request.Request(
        os.environ["FAULTLINE_WEBHOOK"],
        json.dumps(event).encode(),
        {"Content-Type": "application/json"},
    )
    urllib.request.urlopen(request, timeout=20).close()
except (KeyError, OSError, ValueError) as error:
    # The URL is a secret, and some errors quote it.
    sys.exit(
        f"cannot post to FAULTLINE_WEBHOOK: {type(error).__name__} {getattr(error, 'code', '')}"
    )
