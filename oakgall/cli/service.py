"""`oakgall service`, `services` and `oakgall engines`."""

import json
import logging
from typing import Annotated

import typer

from oakgall.cli import flags
from oakgall.errors import OakgallError, Unavailable

_METRICS_PORT_OFFSET = 1000

log = logging.getLogger(__name__)


def service(
    stage: flags.StageName,
    host: flags.Host = "127.0.0.1",
    port: flags.Port = 50051,
    metrics_port: Annotated[
        int | None,
        typer.Option(
            envvar="OAKGALL_METRICS_PORT",
            min=0,
            max=65535,
            help="For Prometheus: by default --port plus 1000; 0 for none.",
        ),
    ] = None,
    engine: Annotated[str | None, typer.Option(help="The engine for calls that name none.")] = None,
    model: Annotated[str | None, typer.Option(help="That engine's model: a name or a path.")] = None,
) -> None:
    """Serve one stage over gRPC."""
    from oakgall import registry
    from oakgall.daemon import announce_ready, serve_metrics, start_daemon, stop_request
    from oakgall.local import LocalStage
    from oakgall.rpc.server import StageServer

    local = LocalStage(registry.stage(stage), engine, model)
    start_daemon(stage)
    with stop_request() as stop:
        server = StageServer(local, flags.address_of(host, port))
        if metrics_port is None and not host.startswith("unix:"):
            # Only a port that was asked for is worth failing over.
            try:
                serve_metrics(server.metrics.registry, host, server.port + _METRICS_PORT_OFFSET)
            except OakgallError as error:
                log.warning("%s; choose another with --metrics-port", error)
        elif metrics_port:
            serve_metrics(server.metrics.registry, host, metrics_port)
        server.start()
        log.info("serving", extra={"fields": {"address": flags.address_of(host, server.port)}})
        announce_ready()
        # In short waits: a signal that the kernel gives to one of gRPC's threads does not wake this one.
        while not stop.wait(0.2):
            pass
        server.stop()


def services(
    stages: Annotated[list[str], typer.Argument(metavar="STAGE...", help="They get consecutive ports, from --port.")],
    host: flags.Host = "127.0.0.1",
    port: flags.Port = 50051,
) -> None:
    """Serve several stages, a process each, as when they share one GPU. If one ends, all do."""
    from oakgall import registry
    from oakgall.daemon import start_daemon, stop_request
    from oakgall.settings import stage_settings
    from oakgall.supervision import Child, stop_all

    def start(place: int) -> None:
        name = names[place]
        cap = stage_settings(name).gpu_memory_megabytes
        env = {"OAKGALL_METRICS_PORT": "", **({"OAKGALL_GPU_MEMORY_MEGABYTES": str(cap)} if cap else {})}
        children.append(Child(name, ["service", name, "--host", host, "--port", str(port + place)], env))

    names, children = [registry.stage(name).name for name in stages], list[Child]()
    start_daemon("services")
    with stop_request() as stop:
        try:
            # The first starts last, so that one probe on its port speaks for all.
            for group in (range(1, len(names)), [0]):
                already = len(children)
                for place in group:
                    start(place)
                for child in children[already:]:
                    child.wait_until_ready()
            while not stop.wait(0.2):
                if ended := [child.name for child in children if child.has_ended]:
                    raise Unavailable(f"the {ended[0]} service ended")
        finally:
            stop_all(children)


def engines(
    as_json: Annotated[bool, typer.Option("--json", help="Print what GET /v1/engines returns.")] = False,
) -> None:
    """List the installed engines, with their models and options."""
    from oakgall import registry
    from oakgall.formats.jsondata import to_data
    from oakgall.local import LocalStage

    descriptions = [LocalStage(stage).describe() for stage in registry.stages().values()]
    if as_json:
        print(json.dumps({"stages": [to_data(each) for each in descriptions], "unavailable": {}}, indent=1))
        return
    for stage in descriptions:
        print(stage.stage + (f" (needs {', '.join(stage.needs)})" if stage.needs else ""))
        for engine in stage.engines:
            default = " (default)" if engine.name == stage.default_engine else ""
            print(f"  {engine.name}{default}: {f'unavailable: {engine.error}' if engine.error else engine.summary}")
            if engine.models:
                print(f"      models: {', '.join(engine.models)}")
            for option in engine.options:
                kind = " | ".join(map(str, json.loads(option.json_schema).get("enum", []))) or option.type
                print(f"      {option.name}: {kind} = {option.default_value}. {option.description}")
