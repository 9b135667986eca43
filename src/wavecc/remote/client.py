"""The only module that calls obstore. Its threads rule out forking, so it needs its own process."""

import datetime
import http
import os
import re
from collections.abc import Callable
from typing import Any

import obstore
from obstore.store import HTTPStore, S3Store

from wavecc.errors import WaveccError
from wavecc.remote import Setting, credentials, sealing
from wavecc.system import files

_CHUNK_BYTES = 16 << 10
_RETRIES: Any = {  # S3 now and then answers 500 or 503, and expects another try
    "max_retries": 2,
    "backoff": {"init_backoff": datetime.timedelta(milliseconds=50)},
}
# An error's own text has the server's answer, and that may repeat the credentials.
_CAUSES = {
    r"InvalidHeaderValue|InvalidUri": "its address, region or credentials have a stray character",
    r"No CA certificates": "this machine has no root certificates, which obstore needs",
    r"certificate|UnknownIssuer": "its certificate is not trusted",
    r"ConnectionRefused|Connection refused": "nothing listens there",
    r"dns error|failed to lookup": "its name cannot be resolved",
    r"InvalidContentType|corrupt message": "it does not speak TLS",
    r"MissingContentLength|Content-Length Header missing": "it does not give an entry's length",
    r"redirect without LOCATION": "the bucket is in another region",
    r"IncompleteMessage|UnexpectedEof|IncompleteBody|ConnectionReset": "it broke the connection",
}


class Client:
    """A failure is a `WaveccError`, whose message is safe to show."""

    def __init__(self, setting: Setting) -> None:
        try:
            self._store = _opened(setting)
        except WaveccError:
            raise
        except BaseException as error:  # a panic of obstore's is no Exception
            raise WaveccError(_cause(str(error), "its address or settings are not valid")) from None

    def get(self, name: str, on_bytes: Callable[[int], None]) -> bytes | None:
        """Returns None if there is no such entry, or if it is too large to take."""
        try:
            answer, data = obstore.get(self._store, name), bytearray()
            if answer.meta["size"] > sealing.LARGEST:
                return None
            for chunk in answer.stream(_CHUNK_BYTES):
                on_bytes(len(chunk))
                data += chunk
                if len(data) > sealing.LARGEST:
                    return None
            return bytes(data)
        except FileNotFoundError as error:
            if "NoSuchBucket" in str(error):
                raise WaveccError("there is no such bucket") from None
            return None
        except BaseException as error:
            raise WaveccError(_cause(str(error))) from None

    def put(self, name: str, data: bytes) -> None:
        try:
            obstore.put(self._store, name, data, use_multipart=False)
        except BaseException as error:
            raise WaveccError(_cause(str(error))) from None


def _opened(setting: Setting) -> HTTPStore | S3Store:
    # Our own deadline comes first, as it allows for the size of what is sent.
    client: Any = {"allow_invalid_certificates": False, "timeout": "1h"}
    if setting.scheme != "s3":
        if authorization := credentials.authorization(setting):
            client["default_headers"] = {"Authorization": authorization}
        client["allow_http"] = setting.scheme == "http"
        return HTTPStore(setting.url, client_options=client, retry_config=_RETRIES)
    options: Any = credentials.for_s3(setting.environ)
    endpoint = options.get("endpoint", "https://").lower()
    if not endpoint.startswith(("http://", "https://")):
        raise WaveccError("its AWS endpoint must begin with https:// or http://")
    client["allow_http"] = endpoint.startswith("http://")
    if bundle := setting.environ.get("AWS_CA_BUNDLE"):
        if not (os.path.isfile(bundle) and os.access(bundle, os.R_OK)):
            raise WaveccError(f"AWS_CA_BUNDLE names {bundle}, which cannot be read")
        client["root_certificate"] = files.read(bundle)
    # obstore would take an empty variable for a value, and CI gives one for a secret that it lacks.
    for name in [x for x, value in os.environ.items() if x[:4] == "AWS_" and not value.strip()]:
        del os.environ[name]
    given = {"config": options, "client_options": client, "retry_config": _RETRIES}
    return S3Store(setting.host, prefix=setting.path or None, **given)


def _cause(text: str, otherwise: str = "the request failed") -> str:
    if status := re.search(r"status code: (\d{3})", text):
        phrases = {str(code.value): code.phrase for code in http.HTTPStatus}
        return f"it answers {status[1]} {phrases.get(status[1], '')}".strip()
    causes = (cause for pattern, cause in _CAUSES.items() if re.search(pattern, text))
    return next(causes, otherwise)
