"""Making conda channels, and serving them on loopback."""

import contextlib
import functools
import hashlib
import http.server
import io
import json
import os
import socket
import struct
import tarfile
import threading
from pathlib import Path


def make(folder, packages):
    """`packages` maps (name, version) to {path: bytes}."""
    records = {}
    for subdir in ("linux-64", "noarch"):
        (folder / subdir).mkdir(parents=True)
    for (name, version), files in packages.items():
        index = {"name": name, "version": version, "build": "0", "build_number": 0}
        index |= {"depends": [], "subdir": "linux-64"}
        data = _archive(index, files)
        (folder / f"linux-64/{name}-{version}-0.tar.bz2").write_bytes(data)
        digest = {"sha256": hashlib.sha256(data).hexdigest(), "size": len(data)}
        records[f"{name}-{version}-0.tar.bz2"] = index | digest
    for subdir, listed in (("linux-64", records), ("noarch", {})):
        listing = {"info": {"subdir": subdir}, "packages": listed}
        (folder / subdir / "repodata.json").write_text(json.dumps(listing))
    return folder


def _archive(index, files):
    paths = [{"_path": path, "path_type": "hardlink"} for path in files]
    info = {"info/index.json": index, "info/paths.json": {"paths": paths, "paths_version": 1}}
    members = {path: json.dumps(value).encode() for path, value in info.items()} | files
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2", compresslevel=1) as archive:
        for path, data in members.items():
            member = tarfile.TarInfo(path)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


class _Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if "/lld-" in self.path:
            self.server.reached.set()
            self.server.release.wait()
        self.server.asked.append(self.path)
        faults = self.server.faults.get(self.path)
        with contextlib.suppress(ConnectionError):
            if faults:
                self._fail(faults.pop(0))
            else:
                super().do_GET()

    def _fail(self, fault):
        if fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            os.close(self.connection.detach())
            return
        is_status = isinstance(fault, int)
        data = b"" if is_status else Path(self.translate_path(self.path)).read_bytes()
        self.send_response(fault if is_status else 200)
        self.send_header("Content-Length", len(data))
        self.end_headers()
        half = len(data) // 2
        self.wfile.write(data[:half])
        if fault == "damaged":
            self.wfile.write(bytes(len(data) - half))
        if fault == "stalled":
            self.rfile.read()  # until the client gives up

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(folder):
    """A server that sets `reached` when lld is asked for, and then waits for `release`.

    `asked` lists the paths of its requests. `faults` maps a path to what its next requests get: a
    status, "reset", "cut", "stalled" or "damaged".
    """
    handler = functools.partial(_Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.reached, server.release = threading.Event(), threading.Event()
        server.asked, server.faults = [], {}
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.release.set()
            server.shutdown()
