"""Keys in use are registered here, so that nothing stored or printed holds one."""

import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

import msgspec

MASK = "[redacted]"
_PLACEHOLDERS = {"ollama", "lm-studio", "not-needed", "no-key", "anything", "placeholder"}
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|_PASS|_PW|_PAT)(_\w+)?$", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"_(FILE|PATH|DIR|URL|URI|ID|NAME|ENV|LIMIT|COUNT|MODE|TYPE)$", re.IGNORECASE)
_PLAIN_VALUE = re.compile(r"[a-z_]{1,15}|~?/.*")
_URL_LOGIN = re.compile(r"://(?P<whole>(?P<user>[^\s:/]*):(?P<password>[^\s/]+))@")
_PASSWORD_SETTING = re.compile(r"(?:^|[\s;?&])(?P<whole>(?P<user>password|pwd)=(?P<password>[^\s;&]+))", re.IGNORECASE)
_SHORTEST_IN_ENVIRONMENT = 8
_known: list[str] = []


def is_secret(variable: str, value: str) -> bool:
    """Whether an environment variable holds a key.

    A path or a plain word, as in POSTGRES_PASSWORD=postgres, does not count: masking it would garble replies.
    """
    if not _SECRET_NAME.search(variable) or _PLAIN_NAME.search(variable):
        return False
    if variable.upper().endswith("API_KEY"):
        return True
    return _is_distinctive(value)


def _is_distinctive(value: str) -> bool:
    return len(value) >= _SHORTEST_IN_ENVIRONMENT and not _PLAIN_VALUE.fullmatch(value)


def in_environment(environment: Mapping[str, str]) -> list[str]:
    """The keys in an environment. A user's Python can put any of them in a reply or an exception."""
    found: list[str] = []
    for name, value in environment.items():
        if is_secret(name, value):
            found += dict.fromkeys([value, value.strip()])
        found += _passwords_in(value)
    return found


def _passwords_in(address: str) -> list[str]:
    """The passwords in a URL or a connection string. A short or plain one is masked only beside its user's name."""
    found: list[str] = []
    for login in *_URL_LOGIN.finditer(address), *_PASSWORD_SETTING.finditer(address):
        password = login["password"]
        if _is_distinctive(password):
            found += dict.fromkeys([password, unquote(password)])
        elif password != login["user"]:
            found.append(login["whole"])
    return found


def without_logins(address: str) -> str:
    """A URL or a connection string without the parts that hold a password."""
    return _PASSWORD_SETTING.sub("", _URL_LOGIN.sub("://", address))


def protect(secret: str) -> str:
    """Register a secret. Stand-ins such as "none" are left alone: masking them would garble replies."""
    if len(secret) >= 6 and secret.lower() not in _PLACEHOLDERS:
        text = secret.encode(errors="replace").decode()  # a variable need not be UTF-8
        forms = {text, quote(text, safe=""), text.replace("/", "\\/"), msgspec.json.encode(text)[1:-1].decode()}
        _known[:] = sorted(forms.union(_known), key=len, reverse=True)
    return secret


def protect_environment() -> None:
    """Register every key in this process's environment."""
    for secret in in_environment(os.environ):
        protect(secret)


def holds_secret(data: bytes) -> bool:
    """Whether encoded JSON holds a registered secret."""
    for secret in _known:  # noqa: SIM110  (several times quicker than `any`, and it is asked twice for each trial)
        if secret.encode() in data:
            return True
    return False


def redact(text: str) -> str:
    """Mask every registered secret."""
    for secret in _known:
        text = text.replace(secret, MASK)
    return text


def redact_all(value: Any) -> Any:
    """Mask secrets in every string of a JSON value."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, dict):
        return {redact_all(key): redact_all(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_all(item) for item in value]
    return value


def clip(text: str, length: int = 80) -> str:
    """One short line of a text. Masking comes first, so that the cut cannot leave half a key."""
    line = " ".join(redact(text)[: length * 8].split())
    return line if len(line) <= length else line[: length - 3] + "..."
