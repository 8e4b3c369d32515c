"""The flags of `solq embed`."""

from pathlib import Path
from typing import Annotated

import typer

from solq.settings import Settings
from solq_cli.options import CLIENT, ENGINE, with_settings
from solq_cli.queueing import Queueing, with_queueing
from solq_cli.reading import Paths, Reading, with_reading
from solq_cli.runtime.engines import with_upstream_model


@with_settings(*CLIENT, *ENGINE)
@with_queueing
@with_reading
def embed(
    settings: Settings,
    queueing: Queueing,
    reading: Reading,
    context: typer.Context,
    paths: Paths,
    out: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="A .parquet or .jsonl file. May be repeated. Default: stdout"
        ),
    ] = None,
    dimensions: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep each vector's first N numbers.")
    ] = None,
    passage_tokens: Annotated[
        int | None,
        typer.Option(metavar="N", help="A passage's cap. Default: all that the model reads"),
    ] = None,
    prompt_name: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="One of the model's own prompts, such as query. Default: that for documents",
        ),
    ] = None,
) -> None:
    """Embed documents, passage by passage. Run it again to continue, or to redo what changed.

    Here the flag --model also names the embedding model. Exits with 3 if some documents failed.
    """
    # Other commands need none of its imports.
    from solq_cli.commands.embed.runner import EmbeddingRunner

    options = {
        "dimensions": dimensions,
        "passage_tokens": passage_tokens,
        "prompt_name": prompt_name,
    }
    flags = reading.flags(paths, out, options)
    raise typer.Exit(EmbeddingRunner(_for_embedding(settings, context), flags, queueing).run())


def _for_embedding(settings: Settings, context: typer.Context) -> Settings:
    """SOLQ_MODEL and SOLQ_UPSTREAM are about generating, but this command's flags can't be."""
    flags = context.params
    named = flags["embedding_model"] or flags["model"]
    if flags["upstream"]:
        named = named or settings.chosen_embedding_model or with_upstream_model(settings).model
        return settings.model_copy(update={"model": named, "embedding_model": named})
    if named:
        settings = settings.model_copy(update={"embedding_model": named})
    return settings.for_engine(settings.embedding_model)
