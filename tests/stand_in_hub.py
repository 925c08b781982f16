"""As much of the Hub's API as pushing and downloading a model needs, on loopback."""

import base64
import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse


class Handler(BaseHTTPRequestHandler):
    def reply(self, body, status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(body), "X_Repo_Commit": self.commit(), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def commit(self):
        return hashlib.sha1(b"".join(self.server.files.values())).hexdigest()

    def do_POST(self):
        body, host = self.rfile.read(int(self.headers["Content-Length"])), f"http://{self.headers['Host']}"
        if "/preupload/" in self.path:
            files = json.loads(body)["files"]
            return self.reply({"files": [file | {"uploadMode": "regular", "shouldIgnore": False} for file in files]})
        if "/commit/" in self.path:
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    self.server.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            return self.reply({"commitUrl": f"{host}/team/model/commit/{self.commit()}", "commitOid": self.commit()})
        return self.reply({"url": f"{host}/team/model"})

    def do_GET(self):
        path, files = urlparse(self.path).path, self.server.files
        if "/resolve/" in path and (name := path.split("/", 5)[-1]) in files:
            return self.reply(files[name], ETag=hashlib.sha1(files[name]).hexdigest())
        if "/resolve/" in path:
            return self.reply({}, 404, X_Error_Code="EntryNotFound")
        if "/tree/" in path:
            return self.reply([])
        return self.reply(
            {"id": "team/model", "sha": self.commit(), "siblings": [{"rfilename": name} for name in files]}
        )

    do_HEAD = do_GET

    def log_message(self, *args):
        pass


@contextmanager
def stand_in_hub():
    """Gives its address, and the files of its one repository, team/model."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", server.files
        finally:
            server.shutdown()
