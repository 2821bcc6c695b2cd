"""`oakgall serve`, `gateway`, `worker`, `migrate` and `keys`."""

import re
import socket
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from oakgall.cli import flags
from oakgall.errors import BadInput
from oakgall_gateway.scratch import scratch_folder

if TYPE_CHECKING:
    from oakgall_gateway.settings import GatewaySettings
    from oakgall_gateway.state.keys import Keys

Data = Annotated[
    Path | None,
    typer.Option(envvar="OAKGALL_DATA", help="The folder for jobs and keys; by default ~/.local/share/oakgall."),
]

keys = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)


def _settings(data: Path | None) -> "GatewaySettings":
    from oakgall.settings import read_settings
    from oakgall_gateway.settings import GatewaySettings

    own = read_settings(GatewaySettings)
    return own.model_copy(update={"data": data}) if data else own


def serve(host: flags.Host = "127.0.0.1", port: flags.Port = 8080, data: Data = None) -> None:
    """Run the gateway, the services and a worker. Ctrl-C ends them all."""
    from oakgall.daemon import start_daemon, stop_request
    from oakgall_gateway.server import listen
    from oakgall_gateway.supervisor import supervise

    own = _settings(data)
    listener = listen(own, host, port)
    start_daemon("serve")
    with stop_request() as stop:
        supervise(own, listener, stop)


def gateway(
    host: flags.Host = "127.0.0.1",
    port: flags.Port = 8080,
    data: Data = None,
    inherited: Annotated[int | None, typer.Option("--socket", hidden=True)] = None,
) -> None:
    """Run the REST gateway alone. OAKGALL_<STAGE>_ADDRESS says where each service is."""
    with scratch_folder():
        from oakgall.daemon import start_daemon
        from oakgall_gateway.server import listen, prepare_state, run_gateway

        own = _settings(data)
        listener = listen(own, host, port) if inherited is None else socket.socket(fileno=inherited)
        start_daemon("gateway", is_traced=False)
        prepare_state(own)
        run_gateway(own, listener)


def worker(
    data: Data = None,
    host: flags.Host = "127.0.0.1",
    metrics_port: Annotated[
        int, typer.Option(envvar="OAKGALL_METRICS_PORT", min=0, max=65535, help="For Prometheus; 0 for none.")
    ] = 0,
) -> None:
    """Read the pages of jobs. Any number of workers can share one database."""
    from prometheus_client import REGISTRY

    from oakgall.daemon import serve_metrics, start_daemon, stop_request
    from oakgall_gateway.backend import Backend
    from oakgall_gateway.server import prepare_state
    from oakgall_gateway.worker import Worker

    own = _settings(data)
    start_daemon("worker")
    prepare_state(own)
    with stop_request() as stop:
        runner = Worker(Backend(own, is_worker=True), stop)
        if metrics_port:
            serve_metrics(REGISTRY, host, metrics_port)
        runner.run()


def migrate(data: Data = None) -> None:
    """Bring the database up to date. Gateways and workers also do this when they start."""
    from oakgall_gateway.server import prepare_state

    prepare_state(_settings(data))


def _keys(data: Path | None) -> "Keys":
    from oakgall_gateway.server import prepare_state
    from oakgall_gateway.state.database import connect
    from oakgall_gateway.state.keys import Keys

    own = _settings(data)
    prepare_state(own)
    return Keys(connect(own), own)


@keys.command()
def create(
    owner: Annotated[str, typer.Option(help="Whose data the key sees. Keys of one owner share it.")] = "default",
    role: Annotated[
        Literal["read", "label", "admin"], typer.Option(help="read fetches; label also submits; admin also deletes.")
    ] = "admin",
    requests_per_minute: Annotated[
        int | None, typer.Option(min=1, max=10**9, help="In place of the server's default.")
    ] = None,
    max_queued_pages: Annotated[
        int | None, typer.Option(min=1, max=10**9, help="In place of the server's default.")
    ] = None,
    data: Data = None,
) -> None:
    """Print a new key. From the first key on, every request needs one."""
    from oakgall_gateway.state.keys import Role

    if not re.fullmatch(r"\w[\w.@-]{0,99}", owner):
        raise BadInput("an owner's name has up to 100 letters, digits and the signs . @ - _")
    key_id, secret = _keys(data).create(
        owner, Role(role), requests_per_minute=requests_per_minute, max_queued_pages=max_queued_pages
    )
    print(secret)
    print(f"Key {key_id} of {owner}, role {role}. It cannot be shown again.", file=sys.stderr)


@keys.command("list")
def list_keys(data: Data = None) -> None:
    """List the keys' ids, owners and roles."""
    for key in _keys(data).all():
        created = datetime.fromtimestamp(key.created_at, UTC).date()
        print(key.id, key.owner, key.role, created, "revoked" if key.revoked_at else "active", sep="\t")


@keys.command()
def revoke(key_id: Annotated[str, typer.Argument(metavar="ID")], data: Data = None) -> None:
    """End a key and its tokens at once. Its owner's data stays."""
    _keys(data).revoke(key_id)
