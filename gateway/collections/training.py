"""Fine-tuning a collection's recogniser. `oakgall train` does it in a process of its own, and the service judges it."""

import importlib.util
import logging
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from oakgall import model_archives
from oakgall.chain import Result
from oakgall.cores import worker_threads
from oakgall.errors import Busy, MissingPrerequisite, OakgallError, Unavailable
from oakgall.page import lines_of
from oakgall.scoring import error_rates
from oakgall.settings import stage_settings
from oakgall.v1.page_pb2 import Page
from oakgall_gateway.backend import Backend
from oakgall_gateway.collections import scans
from oakgall_gateway.collections.exports import ground_truth, transcripts
from oakgall_gateway.collections.models import ModelRow, archive_of
from oakgall_gateway.collections.reading import with_model
from oakgall_gateway.collections.shapes import Trial
from oakgall_gateway.collections.store import Collection, blobs_of
from oakgall_gateway.errors import NotFound
from oakgall_gateway.jobs.reading import Stopping
from oakgall_gateway.services import Services
from oakgall_gateway.state.blobs import StorageFailed
from oakgall_gateway.state.database import OUTAGES
from oakgall_gateway.state.tables import labels, leaves, models

_MOST_STARTS = 3
_FEWEST_HELD_BACK = 3
_MOST_HELD_BACK = 2000

log = logging.getLogger(__name__)


def can_train() -> bool:
    return all(map(importlib.util.find_spec, ("torch", "onnxscript")))


def is_held_back(leaf: int, line: int) -> bool:
    """Every fifth line, and always the same ones: no earlier model of the collection has seen them either."""
    return (leaf + line) % 5 == 0


class Trainer:
    def __init__(self, backend: Backend, stop: threading.Event) -> None:
        self._backend, self._stop = backend, stop

    def train(self, collection_id: str, model_id: str) -> None:
        own = self._backend.models
        if (model := own.note(model_id, status="training", starts=models.c.starts + 1)) is None:
            return
        try:
            if model.starts > _MOST_STARTS:
                raise OakgallError(f"the worker died {_MOST_STARTS} times while training; it may need more memory")
            with tempfile.TemporaryDirectory(prefix="oakgall-training-") as folder:
                archive = self._fine_tuned(model, Path(folder))
            while not self._judge(model, archive):
                log.info("the current model changed during a trial, which is repeated")
        except (Stopping, StorageFailed, *OUTAGES):
            # No crash, so this start does not count.
            own.note(model_id, status="queued", starts=model.starts - 1)
            raise
        except OakgallError as error:
            own.note(model_id, status="failed", error=str(error))
        except Exception:
            log.exception("training failed")
            own.note(model_id, status="failed", error="the worker failed; its log has the cause")
        if not own.all_of(collection_id, models.c.id == model_id, models.c.digest.is_not(None)):
            self._backend.blobs.delete_all(blobs_of(collection_id, model_id))

    def _fine_tuned(self, model: ModelRow, folder: Path) -> bytes:
        """Always from the installed model, and on all labels so far."""
        (pages := folder / "pages").mkdir()
        is_labelled = leaves.c.number.in_(sa.select(labels.c.leaf).where(labels.c.collection_id == model.collection_id))
        labelled = transcripts(self._backend.engine, model.collection_id, is_labelled)
        for name, content in ground_truth(self._backend.blobs, labelled, lambda *line: not is_held_back(*line)):
            (pages / name).write_bytes(content)
        command = [sys.executable, "-P", "-m", "oakgall", "train", "htr", "pages", "-o", "model"]
        start = stage_settings("htr").model or "default"
        command += ["--from", str(Path(start).resolve()) if Path(start).is_dir() else start]
        # One core is left for the pages of jobs.
        command += ["--minutes", str(model.minutes), "--jobs", str(max(1, worker_threads() - 1))]
        env = {**os.environ, "OAKGALL_CACHE_DIR": str(folder / "cache"), "TMPDIR": str(folder)}
        with (
            (folder / "log").open("w") as output,
            subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output) as process,
        ):
            try:
                while process.poll() is None:
                    self._pause(model)
            finally:
                process.kill()
        if process.returncode:
            last_words = (folder / "log").read_text(errors="replace").strip().rpartition("\n")[2]
            raise OakgallError(f"training ended with status {process.returncode}: {last_words[:500]}")
        return model_archives.pack(folder / "model")

    def _pause(self, model: ModelRow) -> None:
        if self._stop.wait(1):
            raise Stopping
        if not self._backend.models.all_of(model.collection_id, models.c.id == model.id):
            raise NotFound("the model was deleted")

    def _judge(self, model: ModelRow, archive: bytes) -> bool:
        backend, digest = self._backend, model_archives.digest_of(archive)
        if (collection := backend.collections.find(model.collection_id)) is None:
            return True
        trial = self._trial(model, collection, backend.services.with_models(lambda _: (digest, lambda: archive)))
        if trial.cer >= trial.cer_before:
            backend.models.note(model.id, status="declined", trial=trial.model_dump())
            return True
        backend.blobs.put(archive_of(model, digest), archive)
        return backend.models.adopt(model, digest, trial, collection.model_id)

    def _trial(self, model: ModelRow, collection: Collection, with_new_model: Services) -> Trial:
        rivals = ((self._backend.services_of(collection.owner), collection.model_id), (with_new_model, model.id))
        pairs: tuple[list[tuple[str, str]], ...] = ([], [])
        training_lines = 0
        for leaf, transcript in transcripts(self._backend.engine, collection.id, leaves.c.corrected_lines > 0):
            true = lines_of(transcript.page())
            written = [number for number in transcript.corrected if true[number].text]
            held = [number for number in written if is_held_back(leaf.number, number)]
            training_lines += len(written) - len(held)
            if not held or len(pairs[0]) >= _MOST_HELD_BACK:
                continue
            scan, layout = scans.scan_of(self._backend.blobs, leaf), Page(regions=transcript.reading.regions)
            for own, (services, model_id) in zip(pairs, rivals, strict=True):
                steps = services.plan(["htr"], with_model(leaf.origin.options, model_id), has_layout=True)
                read = lines_of(self._patiently(model, partial(services.run, steps, scan, layout=layout)).page)
                own += [(true[number].text, read[number].text) for number in held]
        if len(pairs[0]) < _FEWEST_HELD_BACK:
            raise MissingPrerequisite("too few of the corrected lines are held back to judge a model; correct more")
        before, after = (round(error_rates(own)["cer"], 2) for own in pairs)
        return Trial(training_lines=training_lines, held_back_lines=len(pairs[0]), cer_before=before, cer=after)

    def _patiently(self, model: ModelRow, read: Callable[[], Result]) -> Result:
        give_up_at = time.monotonic() + self._backend.settings.patience_seconds
        while True:
            try:
                return read()
            except (Busy, Unavailable):
                if time.monotonic() > give_up_at:
                    raise
                self._pause(model)
