"""What every route can reach, and who is calling."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from flask import current_app, g, request

from oakgall.admission import Admission
from oakgall_gateway.backend import Backend
from oakgall_gateway.errors import Forbidden, Unauthorised
from oakgall_gateway.server import is_loopback
from oakgall_gateway.state.keys import Caller, Role

BEARER: list[dict[str, list[str]]] = [{"key": []}]


@dataclass(frozen=True)
class Gateway:
    backend: Backend
    # Whether it listens on loopback alone. Only then may it serve without keys.
    is_local: bool
    # Separate queues, so that none of them can lock the others out.
    analyses: Admission
    searches: Admission
    uploads: Admission
    downloads: Admission


def gateway() -> Gateway:
    found: Gateway = current_app.extensions["oakgall"]
    return found


def backend() -> Backend:
    return gateway().backend


def is_keyless() -> bool:
    """Whether this request needs no key. Then it must not be one that a web page sent from the user's browser."""
    if not gateway().is_local or backend().keys.exist():
        return False
    host = request.headers.get("Host", "").lower()
    try:
        is_own = is_loopback(urlsplit(f"//{host}").hostname or "") and "@" not in host
    except ValueError:
        is_own = False
    if not is_own:
        raise Forbidden("without API keys the Host must be localhost; create a key with `oakgall keys create`")
    if request.headers.get("Origin", f"http://{host}").lower() != f"http://{host}":
        raise Forbidden("without API keys, requests from another Origin are refused")
    return True


def caller(role: Role) -> Caller:
    """Every route that touches data or a service starts here, before it reads the request's body."""
    keys = backend().keys
    if is_keyless():
        return keys.local_caller
    scheme, _, secret = request.headers.get("Authorization", "").strip().partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthorised("send an API key in the header Authorization: Bearer KEY")
    found = keys.caller_with_key(secret.strip()) or keys.caller_with_token(secret.strip(), "access")
    if found is None:
        raise Unauthorised("the key is unknown, revoked or expired")
    g.key_id = found.key_id
    keys.count_request(found)
    if not found.role.covers(role):
        raise Forbidden(f"this needs a key with the role {role.value}; yours has {found.role.value}")
    return found
