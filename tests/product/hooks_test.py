"""The shipped hooks that need no Slurm, beside stand-ins for kubectl and a chat service."""

import http.server
import json
import os
import threading

from program import SOURCE, ProgramTest

HOOKS = SOURCE / "examples/cluster/hooks"
EVENT = {
    "event": "raised",
    "job": "<!all> $(touch x)",
    "class": "H3",
    "component": "gpu",
    "action": "drain",
    "ambiguous": False,
    "hosts": ["n1"],
    "evidence": "Xid 79",
}


class Hooks(ProgramTest):
    def hook(self, name, variables, status=0, **changes):
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | variables
        return self.execute(
            HOOKS / name,
            input=json.dumps(EVENT | changes),
            env=environment,
            status=status,
        )

    def test_a_cordon_needs_certain_hardware_and_keeps_to_its_limit(self):
        (
            self.folder
            / self.write(
                "kubectl", '#!/bin/sh\n[ "$1" != cordon ] || echo "$2" >>cordoned\n'
            )
        ).chmod(0o755)
        variables = {
            "PATH": f"{self.folder}:{os.environ['PATH']}",
            "STATE_DIRECTORY": str(self.folder),
            "FAULTLINE_MOST_NODES": "1",
        }
        for status, changes in (
            (0, {"action": "investigate"}),
            (0, {"event": "cleared"}),
            (0, {"ambiguous": True, "hosts": ["n1", "n2"]}),
            (1, {"hosts": ["--all"]}),
            (0, {"hosts": ["n3"]}),
            (1, {"hosts": ["n4"]}),
        ):
            self.hook("kubernetes_cordon.py", variables, status, **changes)
        self.assertEqual((self.folder / "cordoned").read_text(), "n3\n")

    def test_the_webhook_posts_text_and_never_shows_its_url(self):
        posted = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                posted.append(
                    json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                )
                self.send_response(500)
                self.end_headers()

        with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.handle_request, daemon=True).start()
            variables = {
                "FAULTLINE_WEBHOOK": f"http://127.0.0.1:{server.server_port}/s3cret",
                "no_proxy": "*",
            }
            errors = self.hook("webhook.py", variables, 1).stderr
        self.assertEqual(posted[0]["text"], "H3 in &lt;!all&gt; $(touch x): Xid 79")
        self.assertIn("500", errors)
        self.assertNotIn("s3cret", errors)
