"""From what a caller asks for to the stages that must run, in order."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from oakgall import registry
from oakgall.errors import BadInput
from oakgall.stage import Stage
from oakgall.v1.stage_pb2 import EngineChoice

ORIGINAL = "original"

# By stage, then by option. Beside an engine's own options there are `engine`, `model` and `image`.
StageOptions = Mapping[str, Mapping[str, object]]


@dataclass(frozen=True)
class Step:
    stage: Stage
    choice: EngineChoice
    reads: str
    keeps_image: bool


def plan(
    stages: Sequence[str] = (),
    options: StageOptions | None = None,
    images: Iterable[str] = (),
    has_layout: bool = False,
) -> list[Step]:
    """No `stages` means all of them. `images` names those that the output formats need."""
    stated = {registry.stage(name).name: _as_text(name, values) for name, values in (options or {}).items()}
    makers = makers_of_images()
    reads = {name: values.pop("image", ORIGINAL) for name, values in stated.items()}
    for image in (*reads.values(), *images):
        if image != ORIGINAL and image not in makers:
            raise registry.unknown("image", image, (ORIGINAL, *makers))
    ordered: list[Stage] = []

    def add(stage: Stage, waiting: tuple[Stage, ...] = ()) -> None:
        if stage in waiting:
            raise BadInput(
                f"{' and '.join(each.name for each in waiting)} would have to read an image that is made later"
            )
        if stage in ordered or (has_layout and "regions" in stage.adds):
            return
        maker = makers.get(reads.get(stage.name, ORIGINAL))
        for earlier in (*([maker] if maker else []), *map(registry.provider_of, stage.needs)):
            add(earlier, (*waiting, stage))
        ordered.append(stage)

    asked = {
        *map(registry.stage, stages or registry.stages()),
        *(makers[image] for image in images if image != ORIGINAL),
    }
    for stage in registry.stages().values():
        if stage in asked:
            add(stage)
    kept = {*images, *(reads.get(stage.name) for stage in ordered)} - {None}
    return [
        Step(stage, _choice(stated.get(stage.name, {})), reads.get(stage.name, ORIGINAL), stage.makes_image in kept)
        for stage in ordered
    ]


def makers_of_images() -> dict[str, Stage]:
    return {stage.makes_image: stage for stage in registry.stages().values() if stage.makes_image}


def dotted_options(pairs: Iterable[tuple[str, str]]) -> dict[str, dict[str, object]]:
    """From ("htr.decoder", "greedy"), the form of flags and query strings."""
    options: dict[str, dict[str, object]] = {}
    for key, value in pairs:
        stage, dot, option = key.partition(".")
        if not dot:
            raise BadInput(f"unknown option {key[:80]!r}; an option is written STAGE.NAME, as in htr.decoder")
        options.setdefault(stage, {})[option] = value
    return options


def _as_text(stage: str, values: Mapping[str, object]) -> dict[str, str]:
    if not isinstance(values, Mapping):
        raise BadInput(f'the options of {stage} must be an object, as in {{"{stage}": {{"engine": "..."}}}}')
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in values.items()}


def _choice(values: dict[str, str]) -> EngineChoice:
    own = {name: value for name, value in values.items() if name not in ("engine", "model")}
    try:
        return EngineChoice(name=values.get("engine"), model=values.get("model"), options=own)
    except ValueError:
        raise BadInput("an option is not valid Unicode") from None


def names_in(commas: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in commas.split(",") if name.strip()))
