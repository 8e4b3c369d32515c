"""What programs can rely on, as a list of facts. Run this module to record additions."""

import inspect
import tempfile
from pathlib import Path

import typer

import solq
from solq.messaging.bus import MessageBus
from solq.settings import Settings
from solq.store.db.database import Database
from solq.store.model_cards import PromptBuilders
from solq_api.app import ROUTERS, create_app
from solq_api.dependencies import Services
from solq_cli.main import app as command_line

SNAPSHOT = Path(__file__).with_name("surface.txt")


def schema_facts(schema, path, definitions, inside=()):
    """Fields, types and enum values. Inlined, since a schema's name is no promise."""
    if reference := schema.get("$ref"):
        if reference not in inside:
            found = definitions[reference.rpartition("/")[2]]
            yield from schema_facts(found, path, definitions, (*inside, reference))
        return
    if "type" in schema:
        yield f"{path}: {schema['type']}"
    for value in schema.get("enum", [schema["const"]] if "const" in schema else []):
        yield f"{path} = {value}"
    nested = [(path, each) for key in ("anyOf", "oneOf") for each in schema.get(key, [])]
    nested += [(f"{path}.{name}", each) for name, each in schema.get("properties", {}).items()]
    nested += [(f"{path}[]", schema["items"])] if isinstance(schema.get("items"), dict) else []
    for place, each in nested:
        yield from schema_facts(each, place, definitions, inside) if each else [f"{place}: any"]


def route_facts():
    with tempfile.TemporaryDirectory() as folder:
        database, bus = Database(Path(folder) / "solq.db"), MessageBus(None)
        document = create_app(Services(Settings(), database, bus, PromptBuilders())).openapi()
        bus.close()
    definitions = document["components"]["schemas"]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            yield route
            for parameter in operation.get("parameters", []):
                yield f"{route} {parameter['in']} {parameter['name']}"
            answers = {code: body for code, body in operation["responses"].items() if code < "300"}
            for part, body in ({"body": operation.get("requestBody", {})} | answers).items():
                for content in body.get("content", {}).values():
                    yield from schema_facts(
                        content.get("schema", {}), f"{route} {part}", definitions
                    )
    yield from schema_facts(definitions["ErrorResponse"], "any route 4XX", definitions)
    for router in ROUTERS:
        yield from (
            f"WEBSOCKET {each.path}" for each in router.routes if not hasattr(each, "methods")
        )


def command_facts(command, name):
    yield name
    for parameter in command.params:
        yield from (f"{name} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts))
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from command_facts(subcommand, f"{name} {word}")


def python_facts():
    for name in solq.__all__:
        yield f"solq.{name}"
    for kind in (solq.Client, solq.AsyncClient, solq.Batch, solq.AsyncBatch):
        for name, method in vars(kind).items():
            # Only a client makes a batch.
            if (name == "__init__" and "Client" in kind.__name__) or not name.startswith("_"):
                for parameter in inspect.signature(method).parameters:
                    yield f"solq.{kind.__name__}.{name}({parameter})"


def current():
    return {
        *route_facts(),
        *command_facts(typer.main.get_command(command_line), "solq"),
        *(f"SOLQ_{name.upper()}" for name in Settings.model_fields),
        *python_facts(),
    }


def recorded():
    return set(SNAPSHOT.read_text().splitlines())


if __name__ == "__main__":
    SNAPSHOT.touch()
    SNAPSHOT.write_text("".join(f"{fact}\n" for fact in sorted(recorded() | current())))
