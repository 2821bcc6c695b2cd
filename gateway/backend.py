"""Everything that a gateway or a worker talks to."""

from functools import partial

from oakgall.web import Guard, Web
from oakgall_gateway.collections.models import Models
from oakgall_gateway.collections.store import Collections
from oakgall_gateway.jobs.prefixes import Prefixes
from oakgall_gateway.jobs.store import Jobs
from oakgall_gateway.services import Services
from oakgall_gateway.settings import GatewaySettings
from oakgall_gateway.state.blobs import Blobs
from oakgall_gateway.state.database import connect
from oakgall_gateway.state.keys import Keys


class Backend:
    def __init__(self, settings: GatewaySettings, is_worker: bool = False) -> None:
        self.settings = settings
        self.engine = connect(settings)
        self.blobs = Blobs(settings.storage_url or (settings.folder / "blobs").as_uri())
        self.keys, self.jobs = Keys(self.engine, settings), Jobs(self.engine)
        self.collections = Collections(self.jobs)
        self.models = Models(self.collections, self.blobs)
        self.services = Services(settings.services, is_background=is_worker)
        self.guard = Guard(settings.allowed_url_hosts)
        self.web = Web(self.guard, settings.fetch_seconds)
        self.prefixes = Prefixes(settings.allowed_prefixes)

    def services_of(self, owner: str) -> Services:
        """They also take the names of this owner's own models."""
        return self.services.with_models(partial(self.models.named_by, owner))
