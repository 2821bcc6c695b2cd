"""Settings. Each comes from the variable OAKGALL_ plus its name in capitals, unless a flag overrides it."""

from functools import cache
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import Field, FilePath, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from oakgall.errors import BadInput


class FromEnvironment(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True)


class Settings(FromEnvironment):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    gpu_memory_megabytes: PositiveInt | None = None
    models_dir: Path | None = None
    cache_dir: Path = Path("~/.cache/oakgall")

    max_megapixels: PositiveFloat = 400
    max_megabytes: PositiveFloat = 500
    max_pages: PositiveInt = 5000

    threads: PositiveInt | None = None
    max_queued: NonNegativeInt = 16
    deadline_seconds: PositiveFloat = 120
    drain_seconds: NonNegativeFloat = 25
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    # TLS between the gateway and the services. A CA on a service makes it demand a client certificate.
    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    tls_ca: FilePath | None = None


class StageSettings(FromEnvironment):
    """These are OAKGALL_<STAGE>_<NAME>, as in OAKGALL_HTR_ADDRESS."""

    address: str | None = Field(default=None, pattern=r"^\S+$")
    engine: str | None = None
    model: str | None = None
    gpu_memory_megabytes: PositiveInt | None = None


Kind = TypeVar("Kind", bound=FromEnvironment)


def read_settings(kind: type[Kind], prefix: str = "OAKGALL_") -> Kind:
    try:
        return kind(_env_prefix=prefix)  # type: ignore[call-arg]
    except ValidationError as error:
        causes = (f"{prefix}{str(each['loc'][0]).upper()}: {each['msg']}" for each in error.errors())
        raise BadInput("; ".join(causes)) from None


@cache
def settings() -> Settings:
    return read_settings(Settings)


def stage_settings(stage: str) -> StageSettings:
    return read_settings(StageSettings, f"OAKGALL_{stage.upper()}_")
