"""TLS between the gateway and the services, from the OAKGALL_TLS_* settings."""

import grpc

from oakgall.errors import BadInput
from oakgall.settings import settings


def server_credentials() -> grpc.ServerCredentials | None:
    """None means plain text."""
    key, certificate, authority = _files()
    if not (key and certificate):
        if authority:
            raise BadInput("a service with OAKGALL_TLS_CA also needs OAKGALL_TLS_CERTIFICATE and OAKGALL_TLS_KEY")
        return None
    return grpc.ssl_server_credentials([(key, certificate)], authority, require_client_auth=authority is not None)


def channel_credentials() -> grpc.ChannelCredentials | None:
    key, certificate, authority = _files()
    return grpc.ssl_channel_credentials(authority, key, certificate) if certificate or authority else None


def _files() -> list[bytes | None]:
    paths = (settings().tls_key, settings().tls_certificate, settings().tls_ca)
    if bool(paths[0]) != bool(paths[1]):
        raise BadInput("OAKGALL_TLS_CERTIFICATE and OAKGALL_TLS_KEY must be set together")
    return [path.read_bytes() if path else None for path in paths]
