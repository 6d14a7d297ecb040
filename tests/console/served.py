"""A jigcell command that serves a page, in a process of its own."""

import http.client
import json
import re
import subprocess
import sys
import time
from contextlib import closing
from urllib.parse import urlsplit

PATIENCE_S = 120


def request(url, method, path, body=None, **headers):
    """The status, the headers and the body of the reply."""
    headers = {"Content-Type": "application/json"} | {name.replace("_", "-"): value for name, value in headers.items()}
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE_S)) as connection:
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        reply = connection.getresponse()
        return reply.status, reply.headers, reply.read()


class Served:
    def __init__(self, *args):
        command = [sys.executable, "-m", "jigcell.cli", *map(str, args), "--port", "0"]
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        self.url = next(found[0] for line in self.process.stdout if (found := re.search(r"http://\S+", line)))

    def post(self, name, **body):
        return request(self.url, "POST", f"/api/{name}", body or None)[0]

    def status(self):
        return json.loads(request(self.url, "GET", "/api/news?after=1000000000")[2])["status"]

    def until(self, wanted):
        """Poll until `wanted` accepts the status, and return it."""
        deadline_s = time.monotonic() + PATIENCE_S
        while not wanted(status := self.status()):
            assert time.monotonic() < deadline_s, status
            time.sleep(0.05)
        return status

    def step_until(self, wanted):
        """Step a paused run on. Unlike a pause that is timed, this cannot overshoot."""
        while not wanted(status := self.until(lambda status: status["mode"] == "paused")):
            self.post("step")
        return status

    def end(self):
        """Wait for the run to end, and end the command as an open page's button does. Returns as `finish` does."""
        self.until(lambda status: status["ended"])
        assert self.post("end") == 204
        return self.finish()

    def finish(self):
        """The exit status, and the rest of the output."""
        printed = self.process.communicate(timeout=PATIENCE_S)[0]
        return self.process.returncode, printed

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
