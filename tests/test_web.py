"""The guard on callers' URLs. Names are resolved by a fake, and every connection goes to the test's own server."""

import gzip
import threading

import pytest

from oakgall.errors import BadInput, FetchFailed, TooLarge
from oakgall.web import Guard, Web, is_public, parse_url

PRIVATE = (
    "127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 :: fe80::1 fd00::1 fec0::1"
)
WRAPPED = "::ffff:127.0.0.1 64:ff9b::a00:1 2002:7f00:1:: ::10.0.0.1"


def web(*allowed, seconds=30):
    return Web(Guard(allowed, lambda _: ["127.0.0.1"]), seconds)


def test_only_public_addresses_are_public():
    assert [address for address in f"{PRIVATE} {WRAPPED}".split() if is_public(address)] == []
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1"]))


def test_one_private_address_among_a_names_is_enough_to_refuse():
    with pytest.raises(BadInput, match="private"):
        Guard((), lambda _: ["93.184.216.34", "10.0.0.1"]).addresses_for(parse_url("http://archive.test/"))


def test_an_allowed_host_is_reached_at_the_address_that_was_checked(site):
    lookups = []
    guard = Guard(["archive.test"], lambda host: lookups.append(host) or ["127.0.0.1"])
    site.serve("/pinned", b"scan")
    assert Web(guard).get(f"http://archive.test:{site.port}/pinned", 100) == b"scan"
    assert (lookups, site.requests_to("/pinned")[0].headers["Host"]) == (["archive.test"], f"archive.test:{site.port}")


def test_a_redirect_is_guarded_like_the_first_request(site):
    site.serve("/inner", b"secret")
    site.serve("/outer", (302, {"Location": f"http://inside.test:{site.port}/inner"}, b""))
    with pytest.raises(BadInput, match=r"inside\.test is a private address"):
        web("archive.test").get(f"http://archive.test:{site.port}/outer", 100)
    with pytest.raises(BadInput, match="302"):
        web("archive.test", "inside.test").post(f"http://archive.test:{site.port}/outer", b"", {})
    assert not site.requests_to("/inner")


def test_an_allowed_port_allows_no_other(site):
    with pytest.raises(BadInput, match="private"):
        web("archive.test:1").get(f"http://archive.test:{site.port}/", 100)


def test_size_and_time_are_capped_and_secrets_stay_out_of_messages(site):
    released = threading.Event()
    allowed = web("127.0.0.1", seconds=0.5)
    for answer in (bytes(5000), (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(5000)))):
        with pytest.raises(TooLarge):
            web("127.0.0.1").get(site.serve("/large", answer), 1000)
    with pytest.raises(FetchFailed, match="took more than") as failure:
        allowed.get(site.serve("/slow?token=hush", lambda _: released.wait(30) and None), 1000)
    released.set()
    assert "hush" not in str(failure.value)
