"""Failures whose message is meant for the user, and how each interface reports them."""


class OakgallError(Exception):
    """A failure with a cause that can be named. Anything else that is raised is a bug."""

    http_status = 500
    grpc_code = "INTERNAL"


class BadInput(OakgallError):
    http_status = 400
    grpc_code = "INVALID_ARGUMENT"


class UnreadableFile(BadInput):
    http_status = 422


class TooLarge(BadInput):
    http_status = 413
    grpc_code = "OUT_OF_RANGE"


class FetchFailed(BadInput):
    """A caller's URL failed in a way that may pass."""

    http_status = 422


class MissingPrerequisite(OakgallError):
    http_status = 422
    grpc_code = "FAILED_PRECONDITION"


class Unavailable(OakgallError):
    http_status = 503
    grpc_code = "UNAVAILABLE"


class Busy(OakgallError):
    http_status = 503
    grpc_code = "RESOURCE_EXHAUSTED"


class TimedOut(OakgallError):
    http_status = 504
    grpc_code = "DEADLINE_EXCEEDED"


def missing_extra(purpose: str, extra: str) -> MissingPrerequisite:
    return MissingPrerequisite(f"{purpose} needs the [{extra}] extra: pip install 'oakgall[{extra}]'")
