"""The hands of a collection."""

from flask import Response
from pydantic import BaseModel, ConfigDict, Field

from oakgall_gateway.collections import shapes
from oakgall_gateway.collections.hands import Hands
from oakgall_gateway.routes import schemas
from oakgall_gateway.routes.collections import CollectionPath, PagePath, answer, blueprint, body_of, looking_at, opened
from oakgall_gateway.routes.context import backend
from oakgall_gateway.state.keys import Role

routes = blueprint("writers")


class AlikeQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    limit: int = Field(default=20, ge=1, le=1000)


class GroupsQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    min_chance: float = Field(default=0.5, gt=0, lt=1, description="Higher gives more and smaller groups.")


@routes.post(
    "/<id>/writers",
    operation_id="enrol",
    responses={201: shapes.Gallery},
    openapi_extensions=schemas.json_body(shapes.NewSamples),
)
def enrol(path: CollectionPath) -> Response:
    """Enrol pages as samples of a writer"""
    _, collection = opened(path, Role.LABEL)
    new = body_of(shapes.NewSamples)
    with backend().collections.changing(collection.id) as (connection, _):
        hands = Hands(connection, collection.id)
        hands.enrol(new.name, new.page_ids)
        return answer(hands.gallery(), 201)


@routes.get("/<id>/writers", operation_id="get_gallery", responses={200: shapes.Gallery})
def gallery(path: CollectionPath) -> Response:
    """List the writers and their samples"""
    with looking_at(path) as (connection, collection):
        return answer(Hands(connection, collection.id).gallery())


@routes.delete("/<id>/writers/samples/<page_id>", operation_id="remove_sample", responses={204: None})
def remove_sample(path: PagePath) -> Response:
    """Take a page out of the gallery"""
    with backend().collections.changing(opened(path, Role.LABEL)[1].id) as (connection, collection):
        Hands(connection, collection.id).remove(path.page_id)
    return Response(status=204)


@routes.get("/<id>/writers/identify/<page_id>", operation_id="identify", responses={200: shapes.Identification})
def identify(path: PagePath) -> Response:
    """Identify a page's writer
    Each name of the gallery with its chance, best first.
    """
    with looking_at(path) as (connection, collection):
        return answer(Hands(connection, collection.id).identify(path.page_id))


@routes.get("/<id>/writers/alike/<page_id>", operation_id="alike", responses={200: shapes.AlikePages})
def alike(path: PagePath, query: AlikeQuery) -> Response:
    """List the pages that are most alike in hand"""
    with looking_at(path) as (connection, collection):
        return answer(Hands(connection, collection.id).alike(path.page_id, query.limit))


@routes.get("/<id>/writers/groups", operation_id="group_by_hand", responses={200: shapes.HandGroups})
def groups(path: CollectionPath, query: GroupsQuery) -> Response:
    """Group the pages by hand"""
    with looking_at(path) as (connection, collection):
        return answer(Hands(connection, collection.id).groups(query.min_chance))
