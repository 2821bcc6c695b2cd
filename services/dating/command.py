"""`oakgall date`."""

import json

from oakgall.cli import flags
from oakgall.errors import BadInput


def date(inputs: flags.Pages, model: flags.Model = None, jobs: flags.Jobs = None) -> None:
    """Give one date for all the pages of a document."""
    from oakgall.cores import worker_threads
    from oakgall.dates import pooled
    from oakgall.formats.jsondata import to_data
    from oakgall.library import Reader
    from oakgall.v1.page_pb2 import Dating

    reader = Reader(["dating"], models={"dating": model} if model else {})
    dated, warnings = list[Dating](), list[str]()
    for path, number, page in reader.read_all(inputs, jobs or worker_threads()):
        if page.HasField("dating"):
            dated.append(page.dating)
        warnings += [f"{path}, page {number}: {warning}" for warning in page.warnings]
    if not dated:
        raise BadInput(f"no page could be dated: {warnings[0] if warnings else 'there is no writing'}")
    print(json.dumps({"dating": to_data(pooled(dated)), "pages": len(dated), "warnings": warnings}))
