"""Pages prepared once for training and kept on disk, so that a resumed run starts in seconds."""

import hashlib
import io
import logging
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from oakgall.cores import usable_cores
from oakgall.errors import OakgallError
from oakgall.files import write_atomically
from oakgall.geometry import Array
from oakgall.parallel import in_parallel
from oakgall.settings import settings
from oakgall.training.corpus import Sample

Arrays = dict[str, Array]

log = logging.getLogger(__name__)


def prepared(
    samples: Sequence[Sample], kind: str, prepare: Callable[[Sample], Arrays]
) -> Iterator[tuple[Sample, Arrays]]:
    """Each readable sample with its arrays. Change `kind` whenever `prepare` changes what it returns."""
    folder = settings().cache_dir.expanduser() / kind
    folder.mkdir(parents=True, exist_ok=True)

    def fetch(sample: Sample) -> Arrays | None:
        files = [path for path in (sample.image, sample.xml, sample.mask, sample.line_text) if path]
        identity = repr([(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in files])
        cached = folder / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.npz"
        if cached.exists():
            with np.load(cached) as stored:
                return dict(stored)
        try:
            arrays = prepare(sample)
        except OakgallError as error:
            log.warning("skipped %s: %s", sample.image, error)
            return None
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        write_atomically(cached, buffer.getvalue())
        return arrays

    for count, (sample, arrays) in enumerate(zip(samples, in_parallel(fetch, samples, usable_cores()), strict=True), 1):
        if count % max(500, len(samples) // 10) == 0:
            log.info("prepared %d of %d pages", count, len(samples))
        if arrays is not None:
            yield sample, arrays
