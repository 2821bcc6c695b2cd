"""Engines and a seventh stage for tests. `install` makes them a distribution that subprocesses find."""

import time
from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool

from oakgall.engine import Engine, Options
from oakgall.stage import Part, Stage
from oakgall.v1 import writer_pb2
from oakgall.v1.page_pb2 import Page

ENTRY_POINTS = """
[oakgall.enhancement]
gate = tests.support.plugin:Gate
crash = tests.support.plugin:Crash
broken = no_such_module:Engine
[oakgall.stages]
counter = tests.support.plugin:COUNTER
[oakgall.counter]
words = tests.support.plugin:Counter
"""


def install(folder):
    (metadata := folder / "test_plugin-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: test-plugin\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    return {"PYTHONPATH": f"{folder}:{Path(__file__).parents[2]}"}


class GateOptions(Options):
    folder: str = ""


class Gate(Engine):
    """Leaves a file named after the page's width in a folder, and waits until a file named `open` is there."""

    options = GateOptions

    def run(self, task):
        if task.options.folder:
            Path(task.options.folder, f"entered-{task.scan.width}").touch()
            deadline = time.monotonic() + 120
            while not Path(task.options.folder, "open").exists() and time.monotonic() < deadline:
                time.sleep(0.02)
        return Part(Page())


class Crash(Engine):
    """Has a bug."""

    def run(self, task):
        return 1 / 0


class Counter(Engine):
    """Counts the words."""

    def run(self, task):
        page = Page()
        page.extras["counter"]["words"] = len(task.page.text.split())
        return Part(page)


def _service():
    """What protoc would make of a counter.proto that is a copy of writer.proto."""
    copy = descriptor_pb2.FileDescriptorProto.FromString(writer_pb2.DESCRIPTOR.serialized_pb)
    copy.name, copy.package, copy.service[0].name = "counter.proto", "counter.v1", "CounterService"
    for method in copy.service[0].method:
        method.input_type, method.output_type = (
            each.replace("oakgall", "counter") for each in (method.input_type, method.output_type)
        )
    return descriptor_pool.Default().AddSerializedFile(copy.SerializeToString()).services_by_name["CounterService"]


COUNTER = Stage("counter", _service(), default_engine="words", position=70, adds=("extras",), needs=("text",))
