"""The servers' logs: a JSON object a line, with the id of the request that caused it."""

import json
import logging
import re
import secrets
from contextvars import ContextVar
from datetime import UTC, datetime

from oakgall.settings import settings

REQUEST_ID_HEADER = "x-request-id"

request_id: ContextVar[str] = ContextVar("request_id", default="")


def adopt_request_id(offered: str | None) -> str:
    """Keep the caller's id if it is safe to repeat in headers and logs."""
    chosen = offered if offered and re.fullmatch(r"[A-Za-z0-9._-]{1,64}", offered) else secrets.token_hex(8)
    request_id.set(chosen)
    return chosen


class JsonFormatter(logging.Formatter):
    def __init__(self, component: str) -> None:
        super().__init__()
        self._component = component

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "component": self._component,
            "request_id": request_id.get(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def log_as_json(component: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(component))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    # DBOS prints in a format of its own unless its logger has a handler already.
    logging.getLogger("dbos").addHandler(handler)
    logging.getLogger("dbos").propagate = False
    # Libraries stay at warnings: below that they log URLs, which may hold a caller's tokens.
    for name in ("oakgall", "oakgall_services", "oakgall_gateway"):
        logging.getLogger(name).setLevel(settings().log_level.upper())
