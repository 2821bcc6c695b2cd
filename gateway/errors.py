"""Failures that only the gateway has."""

from oakgall.errors import OakgallError


class Unauthorised(OakgallError):
    http_status = 401


class Forbidden(OakgallError):
    http_status = 403


class NotFound(OakgallError):
    http_status = 404


class Conflict(OakgallError):
    http_status = 409


class OverLimit(OakgallError):
    http_status = 429

    def __init__(self, message: str, retry_seconds: int) -> None:
        super().__init__(message)
        self.retry_seconds = retry_seconds
