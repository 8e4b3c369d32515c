"""The models that this service is configured for, or that a worker has registered."""

from typing import Literal

from pydantic import BaseModel, Field

from solq.fleet import Fleet
from solq.json_text import Json
from solq_api.dependencies import ServicesDep
from solq_api.http.routing import new_router
from solq_api.schemas.pages import Page, present_page

router = new_router("openai")


class Model(BaseModel):
    id: str
    object: Literal["model"]
    created: int
    owned_by: str
    max_model_len: int | None = Field(description="Null until a worker has loaded the model.")


@router.get("/v1/models", response_model=Page[Model])
async def list_models(services: ServicesDep) -> Json:
    """The default model comes first."""
    names = await services.catalog.names(fresh=True)
    known = await services.catalog.fleet()
    return present_page([_present(name, known) for name in names])


@router.get("/v1/models/{model:path}", response_model=Model)
async def get_model(model: str, services: ServicesDep) -> Json:
    return _present(await services.catalog.resolve(model), await services.catalog.fleet())


def _present(name: str, known: Fleet) -> Json:
    registered = known.models.get(name)
    return {
        "id": name,
        "object": "model",
        "created": int(registered.registered_at) if registered else 0,
        "owned_by": "solq",
        "max_model_len": registered.context_length if registered else None,
    }
