"""A collection's own recognisers."""

from flask import Response

from oakgall_gateway.collections import shapes
from oakgall_gateway.collections.models import summary_of
from oakgall_gateway.routes import schemas
from oakgall_gateway.routes.collections import CollectionPath, answer, blueprint, body_of, opened
from oakgall_gateway.routes.context import backend
from oakgall_gateway.state.keys import Caller, Role

routes = blueprint("models")


class ModelPath(CollectionPath):
    model_id: str


@routes.post(
    "/<id>/models",
    operation_id="fine_tune",
    responses={202: shapes.ModelSummary},
    openapi_extensions=schemas.json_body(shapes.NewModel),
)
def fine_tune(path: CollectionPath) -> Response:
    """Fine-tune a recogniser on the labels
    It is adopted only if it beats the current one on held-back lines. The collection is then read again.
    """
    _, collection = opened(path, Role.LABEL)
    model = backend().models.request(collection, body_of(shapes.NewModel).minutes)
    return answer(summary_of(model, collection), 202, f"/v1/collections/{collection.id}/models/{model.id}")


@routes.get("/<id>/models", operation_id="list_models", responses={200: shapes.ModelList})
def list_models(path: CollectionPath) -> Response:
    """List the models
    Newest first.
    """
    _, collection = opened(path, Role.READ)
    return answer(
        shapes.ModelList(models=[summary_of(each, collection) for each in backend().models.all_of(collection.id)])
    )


@routes.get("/<id>/models/<model_id>", operation_id="get_model", responses={200: shapes.ModelSummary})
def get_model(path: ModelPath) -> Response:
    """Get a model's status"""
    who, collection = opened(path, Role.READ)
    model = backend().models.one_of(collection.id, path.model_id)
    # Fetched again, or a model that has just been adopted could seem not to be the current one.
    return answer(summary_of(model, backend().collections.owned(who.owner, collection.id)))


@routes.delete("/<id>/models/<model_id>", operation_id="delete_model", responses={204: None})
def delete_model(path: ModelPath) -> Response:
    """Delete a model
    One that is being trained is stopped. The current one must be rolled back first.
    """
    _, collection = opened(path, Role.ADMIN)
    backend().models.delete(backend().models.one_of(collection.id, path.model_id))
    return Response(status=204)


@routes.post("/<id>/rollback", operation_id="roll_back", responses={202: shapes.CollectionSummary})
def roll_back(path: CollectionPath) -> Response:
    """Go back to the model before the current one
    The collection is read again with it.
    """
    who, collection = opened(path, Role.LABEL)
    backend().models.roll_back(collection.id)
    return _under_way(who, path)


@routes.post("/<id>/reread", operation_id="read_again", responses={202: shapes.CollectionSummary})
def read_again(path: CollectionPath) -> Response:
    """Read every page again
    For when the services have new models. Lines and labels stay as they are.
    """
    who, collection = opened(path, Role.LABEL)
    with backend().collections.changing(collection.id) as (connection, now):
        backend().collections.read_again(connection, now, now.model_id)
    return _under_way(who, path)


def _under_way(who: Caller, path: CollectionPath) -> Response:
    return answer(backend().collections.summary_of(backend().collections.owned(who.owner, path.id)), 202)
