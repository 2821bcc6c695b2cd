"""Requests to addresses that someone else chose: images, manifests and webhooks."""

import asyncio
import ipaddress
import socket
import ssl
import zlib
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import httpx

from oakgall import __version__
from oakgall.errors import BadInput, FetchFailed, TooLarge

_MOST_REDIRECTS = 5
# IPv6 ranges that carry an IPv4 address, which a gateway on the way would unwrap.
_TRANSLATED = tuple(
    map(ipaddress.ip_network, ("64:ff9b::/96", "64:ff9b:1::/48", "2002::/16", "2001::/32", "::/96", "::ffff:0:0:0/96"))
)


def _look_up(host: str) -> list[str]:
    return [str(entry[4][0]) for entry in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


def is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    if isinstance(parsed, ipaddress.IPv6Address):
        if parsed.ipv4_mapped:
            return is_public(str(parsed.ipv4_mapped))
        if parsed.is_site_local or any(parsed in network for network in _TRANSLATED):
            return False
    return parsed.is_global and not parsed.is_multicast and not parsed.is_reserved


@dataclass(frozen=True)
class Guard:
    """Lets requests reach public addresses only, and the hosts that the operator allows, as HOST or HOST:PORT."""

    allowed_hosts: Collection[str] = ()
    look_up: Callable[[str], list[str]] = _look_up

    def addresses_for(self, url: httpx.URL) -> list[str]:
        """Where to connect. The name is looked up once, so it cannot change between the check and the connection."""
        try:
            addresses = self.look_up(url.raw_host.decode())
        except (OSError, UnicodeError):
            raise FetchFailed(f"the host {url.host} was not found") from None
        port = url.port or (443 if url.scheme == "https" else 80)
        names = {url.host, f"{url.host}:{port}", f"[{url.host}]:{port}"}
        if names.isdisjoint(map(str.lower, self.allowed_hosts)) and not all(map(is_public, addresses)):
            raise BadInput(f"{url.host} is a private address; the operator can allow it with OAKGALL_ALLOWED_URL_HOSTS")
        return addresses


def parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
        is_usable = url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16
    except (httpx.InvalidURL, ValueError):
        is_usable = False
    if not is_usable:
        raise BadInput("a URL must start with http:// or https:// and name a host")
    return url


def shown(text: str) -> str:
    """The URL without its user, password and query, which may be secrets."""
    return str(parse_url(text).copy_with(userinfo=b"", query=None, fragment=None))


@dataclass(frozen=True)
class Web:
    """Without a guard it reaches whatever its user can, through their proxy if they have one."""

    guard: Guard | None = None
    seconds: float = 120

    def get(self, url: str, most_bytes: int) -> bytes:
        return asyncio.run(self._request("GET", url, most_bytes))

    def post(self, url: str, content: bytes, headers: Mapping[str, str]) -> None:
        asyncio.run(self._request("POST", url, 0, content, headers))

    # Asynchronous only because that gives one time limit for the whole exchange, however slowly a server drips.
    async def _request(
        self,
        method: str,
        text: str,
        most_bytes: int,
        content: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        url = parse_url(text)
        stated = {"User-Agent": f"Oakgall/{__version__}", "Accept-Encoding": "identity", **(headers or {})}
        try:
            async with asyncio.timeout(self.seconds):
                for _ in range(_MOST_REDIRECTS + 1):
                    async with httpx.AsyncClient(
                        verify=_trust(), trust_env=not self.guard, timeout=httpx.Timeout(None, connect=10)
                    ) as client:
                        response = await self._send(
                            client, client.build_request(method, url, content=content, headers=stated)
                        )
                        if method != "GET" or not response.has_redirect_location:
                            return await _body_of(response, text, most_bytes)
                        url = parse_url(str(url.join(response.headers["location"])))
        except TimeoutError:
            raise FetchFailed(f"{shown(text)} took more than {self.seconds:g} s") from None
        except (httpx.HTTPError, httpx.InvalidURL, zlib.error) as error:
            raise FetchFailed(f"cannot reach {shown(text)}: {str(error) or type(error).__name__}") from None
        raise BadInput(f"{shown(text)} redirects more than {_MOST_REDIRECTS} times")

    async def _send(self, client: httpx.AsyncClient, request: httpx.Request) -> httpx.Response:
        url = request.url
        *others, last = self.guard.addresses_for(url) if self.guard else [url.host]
        # The Host header was made from the name, and the certificate is checked against the name too.
        request.extensions["sni_hostname"] = url.raw_host.decode()
        for address in others:
            request.url = url.copy_with(host=address)
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await client.send(request, stream=True)
        request.url = url.copy_with(host=last)
        return await client.send(request, stream=True)


@cache
def _trust() -> ssl.SSLContext:
    return httpx.create_ssl_context()


async def _body_of(response: httpx.Response, url: str, most_bytes: int) -> bytes:
    if not response.is_success:
        may_pass = response.is_server_error or response.status_code in (408, 429)
        raise (FetchFailed if may_pass else BadInput)(
            f"{shown(url)} answered {response.status_code} {response.reason_phrase}"
        )
    if not most_bytes:
        return b""
    too_large = TooLarge(f"{shown(url)} is over the limit of {most_bytes / 1e6:g} MB")
    if int(response.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    # Some servers compress unasked. httpx would inflate without a limit.
    encoding, inflater, body = (
        response.headers.get("content-encoding", "").lower(),
        zlib.decompressobj(wbits=31),
        bytearray(),
    )
    async for chunk in response.aiter_raw():
        body += inflater.decompress(chunk, most_bytes + 1 - len(body)) if encoding == "gzip" else chunk
        if len(body) > most_bytes:
            raise too_large
    return bytes(body)
