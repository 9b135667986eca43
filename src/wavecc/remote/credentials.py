"""Finding the credentials for a store. No message of this module may quote what it has read."""

import base64
import configparser
import netrc
import os
import urllib.parse
from collections.abc import Mapping

from wavecc.errors import WaveccError
from wavecc.remote import TOKEN, Setting

# With one of these, obstore gets the credentials itself.
_SOURCES_OF_ROLES = (
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_METADATA_ENDPOINT",
)
_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
_KEYS = ("access_key_id", "secret_access_key", "session_token")


def authorization(setting: Setting) -> str:
    """Returns that header's value for an HTTP store, or nothing."""
    if setting.login:
        user, _, password = setting.login.partition(":")
        return _basic(*map(urllib.parse.unquote_to_bytes, (user, password)))
    if token := setting.environ.get(TOKEN, "").strip():
        if not (token.isascii() and token.isprintable()):
            raise WaveccError(f"{TOKEN} has a character that no token can have")
        return f"Bearer {token}"
    path = _file(setting.environ, "NETRC", ".netrc")
    try:
        known = netrc.netrc(path).authenticators(urllib.parse.urlsplit(setting.url).hostname or "")
    except FileNotFoundError:
        return ""
    except (OSError, ValueError, netrc.NetrcParseError):
        raise WaveccError(f"{path} cannot be read as a netrc file") from None
    return _basic(os.fsencode(known[0]), os.fsencode(known[2])) if known else ""


def for_s3(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns obstore's options. Variables outrank the files, as for AWS's own programs."""
    name = environ.get("AWS_PROFILE") or "default"
    section = name if name == "default" else f"profile {name}"
    profile = {
        **_section(_file(environ, "AWS_CONFIG_FILE", ".aws/config"), section),
        **_section(_file(environ, "AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"), name),
    }
    options = {key: environ.get(f"AWS_{key.upper()}", "").strip() for key in _KEYS}
    if not options["access_key_id"] and not any(map(environ.get, _SOURCES_OF_ROLES)):
        options = {key: profile.get(f"aws_{key}", "") for key in _KEYS}
        if not options["access_key_id"] and environ.get("AWS_PROFILE"):
            raise WaveccError(f"the AWS profile '{name}' has no access key")
        # Left to itself, obstore would ask a cloud's metadata service, on any machine.
        options["skip_signature"] = "" if options["access_key_id"] else "true"
    region = environ.get("AWS_REGION") or environ.get("AWS_DEFAULT_REGION")
    endpoint = next(filter(None, map(environ.get, _ENDPOINTS)), "").strip()
    options["region"] = region or profile.get("region", "")
    options["endpoint"] = endpoint or profile.get("endpoint_url", "")
    return {key: value for key, value in options.items() if value}


def _basic(user: bytes, password: bytes) -> str:
    return "Basic " + base64.b64encode(user + b":" + password).decode()


def _file(environ: Mapping[str, str], variable: str, in_home: str) -> str:
    return os.path.expanduser(environ.get(variable) or f"~/{in_home}")


def _section(path: str, name: str) -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(path, encoding="utf-8-sig")
    except (ValueError, configparser.Error):
        raise WaveccError(f"{path} cannot be read as one of AWS's settings files") from None
    return dict(parser[name]) if parser.has_section(name) else {}
