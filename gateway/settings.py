"""The settings of the gateway and the worker, beside those in `oakgall.settings`."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import NoDecode

from oakgall.plan import names_in
from oakgall.settings import FromEnvironment

CommaSeparated = Annotated[
    list[str], NoDecode, BeforeValidator(lambda value: names_in(value) if isinstance(value, str) else value)
]


class GatewaySettings(FromEnvironment):
    # The stages that have a service; all by default.
    services: CommaSeparated = []

    data: Path = Path("~/.local/share/oakgall")
    database_url: SecretStr | None = None
    storage_url: str | None = None
    retention_days: PositiveFloat | None = None

    first_key: SecretStr | None = Field(default=None, min_length=32)
    allowed_url_hosts: CommaSeparated = []
    allowed_prefixes: CommaSeparated = []

    http_workers: PositiveInt = 1
    pages_at_once: PositiveInt | None = None
    requests_per_minute: PositiveInt = 1200
    max_queued_pages: PositiveInt = 100_000
    max_upload_megabytes: PositiveFloat = 10_000
    max_synchronous_pages: PositiveInt = 100
    fetch_seconds: PositiveFloat = 120

    # How long a silent worker keeps its pages, and how long a page waits for a service that is down.
    takeover_seconds: PositiveFloat = 20
    patience_seconds: PositiveFloat = 1800

    # A Transkribus htrId, to the name of an installed HTR model.
    transkribus_models: dict[int, str] = {}

    @property
    def folder(self) -> Path:
        """The data folder, made on first use and open to this user alone."""
        path = self.data.expanduser().resolve()
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return path
