"""A stock nginx and a stock MinIO on loopback, as stores for the remote cache."""

import contextlib
import os
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

_TOOLS = Path(__file__).parents[2] / ".venv"
ACCESS_KEY, SECRET_KEY, BUCKET = "builder-key-id", "builder-secret-key", "builds"

TAKING_PUT = "dav_methods PUT; create_full_put_path on; client_max_body_size 0;"
_NGINX = """
daemon off; master_process off; pid {0}/pid; error_log {0}/errors;
events {{}}
http {{
  log_format short '$request_method $uri $status $connection';
  access_log {0}/requests short;
  client_body_temp_path {0}/parts; proxy_temp_path {0}/parts; fastcgi_temp_path {0}/parts;
  uwsgi_temp_path {0}/parts; scgi_temp_path {0}/parts;
  server {{ listen 127.0.0.1:{1} {2}; root {0}/files; {3} }}
}}
"""


def plain(more=""):
    return f"location / {{ {TAKING_PUT} {more} }}"


def delayed(seconds):
    """nginx can delay only a refusal, so each request is refused and then served after all."""
    refusal = "auth_basic x; auth_basic_user_file /dev/null;"
    late = f"auth_delay {round(seconds * 1000)}ms; error_page 401 = @served;"
    served = f"location @served {{ {TAKING_PUT} }}"
    return f"location / {{ {refusal} {late} client_max_body_size 0; }} {served}"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Nginx:
    """Its files and its address stay while it is started anew with other directives."""

    def __init__(self, folder):
        self.folder, self.port = Path(folder), free_port()
        self.files = self.folder / "files"
        self.files.mkdir(parents=True)
        self.url = f"http://127.0.0.1:{self.port}/team"
        self._server = None

    def start(self, directives=None, is_tls=False):
        self.close()
        text = _NGINX.format(self.folder, self.port, "ssl" * is_tls, directives or plain())
        (settings := self.folder / "nginx.conf").write_text(text)
        libraries = {"LD_LIBRARY_PATH": str(_TOOLS / "nginx/lib/x86_64-linux-gnu")}
        self._server = subprocess.Popen(
            [_TOOLS / "nginx/sbin/nginx", "-c", settings], env=libraries
        )
        _wait_for(lambda: socket.create_connection(("127.0.0.1", self.port)), self._server)
        return self

    def close(self):
        if self._server:
            self._server.kill()
            self._server.wait()

    def entries(self, kind=""):
        return sorted(self.files.glob(f"team/{kind}*"))

    def requests(self):
        """Returns the method, path, status and connection of each since the last call."""
        lines = (log := self.folder / "requests").read_text().splitlines()
        os.truncate(log, 0)
        return [tuple(line.split()) for line in lines]


@contextlib.contextmanager
def minio(folder):
    """Yields its endpoint. It has one bucket."""
    Path(folder, BUCKET).mkdir(parents=True)
    address = f"127.0.0.1:{free_port()}"
    environ = {
        "HOME": str(folder.parent),
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    argv = [_TOOLS / "minio/bin/minio", "server", "--quiet", "--address", address, folder]
    server = subprocess.Popen(argv, env=environ, stdout=subprocess.DEVNULL)
    try:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        _wait_for(lambda: opener.open(f"http://{address}/minio/health/cluster"), server)
        yield f"http://{address}"
    finally:
        server.kill()
        server.wait()


def _wait_for(connect, server):
    deadline = time.monotonic() + 60
    while True:
        with contextlib.suppress(OSError), connect():
            return
        assert server.poll() is None and time.monotonic() < deadline, "the server did not start"
        time.sleep(0.01)
