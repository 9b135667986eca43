"""Making conda channels, and serving them on loopback."""

import contextlib
import functools
import hashlib
import http.server
import io
import json
import tarfile
import threading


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
        with contextlib.suppress(ConnectionError):
            super().do_GET()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(folder):
    """A server that sets `reached` when lld is asked for, and then waits for `release`."""
    handler = functools.partial(_Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.reached, server.release = threading.Event(), threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.release.set()
            server.shutdown()
