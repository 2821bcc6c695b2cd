"""API keys and the short-lived tokens made from them. Only hashes are stored."""

import hashlib
import secrets
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from oakgall_gateway.errors import NotFound, OverLimit
from oakgall_gateway.settings import GatewaySettings
from oakgall_gateway.state.tables import keys, tokens

# Owns what is stored while there are no keys, and is the owner of a key unless another is named.
DEFAULT_OWNER = "default"
TOKEN_SECONDS = {"access": 3600, "refresh": 30 * 86_400}


class Role(StrEnum):
    """Each may do what those before it may."""

    READ = "read"
    LABEL = "label"
    ADMIN = "admin"

    def covers(self, other: "Role") -> bool:
        return list(Role).index(self) >= list(Role).index(other)


@dataclass(frozen=True)
class Caller:
    key_id: str
    owner: str
    role: Role
    requests_per_minute: int
    max_queued_pages: int


def digest_of(secret: str) -> str:
    # Secrets are long and random, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Keys:
    def __init__(self, engine: sa.Engine, settings: GatewaySettings) -> None:
        self._engine, self._settings = engine, settings
        self.local_caller = Caller(
            "", DEFAULT_OWNER, Role.ADMIN, settings.requests_per_minute, settings.max_queued_pages
        )

    def create(self, owner: str, role: Role, secret: str | None = None, **limits: int | None) -> tuple[str, str]:
        """The key's id and the key itself, which cannot be shown again."""
        secret = secret or f"oak_{secrets.token_urlsafe(32)}"
        digest = digest_of(secret)
        with self._engine.begin() as connection:
            connection.execute(
                keys.insert().values(
                    id=digest[:12], digest=digest, owner=owner, role=role.value, created_at=time.time(), **limits
                )
            )
        return digest[:12], secret

    def add_first_key(self) -> None:
        """From the settings. If it is known already it stays as it is, so a revoked one stays revoked."""
        if self._settings.first_key:
            with suppress(sa.exc.IntegrityError):
                self.create(DEFAULT_OWNER, Role.ADMIN, self._settings.first_key.get_secret_value().strip())

    def all(self) -> Sequence[sa.Row[Any]]:
        with self._engine.connect() as connection:
            return connection.execute(sa.select(keys).order_by(keys.c.created_at)).all()

    def revoke(self, key_id: str) -> None:
        revoked = (
            keys.update().where(keys.c.id == key_id).values(revoked_at=sa.func.coalesce(keys.c.revoked_at, time.time()))
        )
        with self._engine.begin() as connection:
            if not connection.execute(revoked).rowcount:
                raise NotFound("no key has that id; `oakgall keys list` shows them")

    def exist(self) -> bool:
        """Revoked keys count: revoking the last one must not open the gateway."""
        with self._engine.connect() as connection:
            return connection.scalar(sa.select(keys.c.id).limit(1)) is not None

    def caller_with_key(self, secret: str) -> Caller | None:
        return self._caller(keys.c.digest == digest_of(secret))

    def caller_with_token(self, token: str, kind: str) -> Caller | None:
        live = (tokens.c.digest == digest_of(token), tokens.c.kind == kind, tokens.c.expires_at > time.time())
        return self._caller(keys.c.id.in_(sa.select(tokens.c.key_id).where(*live)))

    def count_request(self, caller: Caller) -> None:
        """Counted in the database, so that the limit holds over all gateways together."""
        minute, second = divmod(int(time.time()), 60)
        # Gateways' clocks differ, so the minute only ever moves forward.
        is_new = keys.c.minute < minute
        counted = keys.update().where(keys.c.id == caller.key_id).returning(keys.c.requests)
        counted = counted.values(
            requests=sa.case((is_new, 1), else_=keys.c.requests + 1),
            minute=sa.case((is_new, minute), else_=keys.c.minute),
        )
        # On a full disk the count cannot be written, and callers must still be able to fetch and delete their data.
        with suppress(sa.exc.OperationalError):
            with self._engine.begin() as connection:
                requests = connection.execute(counted).scalar_one()
            if requests > caller.requests_per_minute:
                raise OverLimit(f"this key may make {caller.requests_per_minute} requests a minute", 60 - second)

    def issue_tokens(self, caller: Caller, refresh_token: str | None = None) -> tuple[str, str, str]:
        """A session's id, a new access token and the session's refresh token, whose life starts again."""
        access, refresh, now = secrets.token_urlsafe(32), refresh_token or secrets.token_urlsafe(32), time.time()
        renewed = (
            tokens.update()
            .where(tokens.c.digest == digest_of(refresh))
            .values(expires_at=now + TOKEN_SECONDS["refresh"])
        )
        with self._engine.begin() as connection:
            connection.execute(tokens.delete().where(tokens.c.expires_at < now))
            known = connection.scalar(renewed.returning(tokens.c.session))
            session = known or str(uuid.uuid4())
            for kind, token in ({"access": access} if known else {"access": access, "refresh": refresh}).items():
                own = {"digest": digest_of(token), "kind": kind, "expires_at": now + TOKEN_SECONDS[kind]}
                connection.execute(tokens.insert().values(key_id=caller.key_id, session=session, **own))
        return session, access, refresh

    def end_session(self, refresh_token: str) -> None:
        session = sa.select(tokens.c.session).where(tokens.c.digest == digest_of(refresh_token)).scalar_subquery()
        with self._engine.begin() as connection:
            connection.execute(tokens.delete().where(tokens.c.session == session))

    def _caller(self, condition: sa.ColumnElement[bool]) -> Caller | None:
        with self._engine.connect() as connection:
            key = connection.execute(sa.select(keys).where(condition, keys.c.revoked_at.is_(None))).first()
        if key is None:
            return None
        rate, backlog = (
            key.requests_per_minute or self._settings.requests_per_minute,
            key.max_queued_pages or self._settings.max_queued_pages,
        )
        return Caller(key.id, key.owner, Role(key.role), rate, backlog)
