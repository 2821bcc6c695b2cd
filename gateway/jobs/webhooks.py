"""Telling a caller that a job has ended, signed as Standard Webhooks describes."""

import json
import logging
from dataclasses import replace
from datetime import UTC, datetime

from standardwebhooks import Webhook

from oakgall.errors import BadInput
from oakgall_gateway.backend import Backend
from oakgall_gateway.jobs import tasks
from oakgall_gateway.jobs.store import summary_of
from oakgall_gateway.state.tables import jobs

# Seconds before each further attempt: about a day in all.
_PAUSES = (2, 10, 60, 300, 1800, 7200, 21_600, 57_600)
_SECONDS_TO_ANSWER = 15

log = logging.getLogger(__name__)


def signer_for(secret: str) -> Webhook:
    try:
        return Webhook(secret if secret.startswith("whsec_") else secret.encode())
    except Exception:  # The library raises several kinds.
        raise BadInput("a webhook secret that starts with whsec_ must go on in base64") from None


def notify(backend: Backend, job_id: str, ended_at: float, attempt: int) -> None:
    job = backend.jobs.find(jobs.c.id == job_id, jobs.c.ended_at == ended_at)
    if job is None:
        # Deleted, or retried: then its next ending is announced.
        return
    hook, now, summary = job.order["webhook"], datetime.now(UTC), summary_of(job).model_dump(mode="json")
    body = json.dumps({"type": f"job.{job.status}", "timestamp": summary["ended_at"], "data": summary})
    message_id = f"msg_{job_id}_{round(1000 * ended_at)}"
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer_for(hook["secret"]).sign(message_id, now, body),
    }
    try:
        replace(backend.web, seconds=_SECONDS_TO_ANSWER).post(hook["url"], body.encode(), headers)
    except BadInput:
        # Without the cause, which names the URL: a webhook's path is often its secret.
        log.warning("a webhook failed", extra={"fields": {"job": job_id, "attempt": attempt + 1}})
        if attempt < len(_PAUSES):
            with backend.engine.begin() as connection:
                backend.jobs.tasks.enqueue(
                    connection, tasks.NOTIFY, job_id, ended_at, attempt + 1, delay_seconds=_PAUSES[attempt]
                )
        else:
            backend.jobs.note_webhook(job_id, "failed")
    else:
        backend.jobs.note_webhook(job_id, "delivered")
