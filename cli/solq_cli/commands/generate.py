"""`solq generate`."""

import sys
from typing import Annotated

import typer

from solq.errors import SolqError
from solq.ids import new_id
from solq.settings import Settings
from solq_cli.options import CLIENT, ENGINE, AsJson, with_settings
from solq_cli.output.printing import plain, print_json
from solq_cli.runtime.connection import connect
from solq_cli.runtime.engines import with_upstream_model
from solq_client.client import Client
from solq_client.types import JobOptions


@with_settings(*CLIENT, *ENGINE)
def generate(
    settings: Settings,
    text: Annotated[str, typer.Argument(help="The user's message, or - to read it from stdin.")],
    system: Annotated[str | None, typer.Option(help="A system message.")] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="Default: 256")] = None,
    temperature: Annotated[float, typer.Option(min=0, max=2, help="0 is greedy.")] = 0.7,
    seed: Annotated[int | None, typer.Option(help="Makes sampling repeatable.")] = None,
    as_json: AsJson = False,
    reasoning: Annotated[
        bool, typer.Option("--reasoning", help="Let the model think first. --json shows how.")
    ] = False,
) -> None:
    """Submit one job and stream its output to stdout."""
    if text == "-":
        from solq.documents.encoding import decode

        text = decode(sys.stdin.buffer.read())
    if not text.strip():
        raise SolqError("The text is empty. Give the model something to read.")
    messages = [{"role": "system", "content": system}] if system else []
    options: JobOptions = {
        "messages": [*messages, {"role": "user", "content": text}],
        "temperature": temperature,
    }
    if max_tokens is not None:
        options["max_tokens"] = max_tokens
    if seed is not None:
        options["seed"] = seed
    if reasoning:
        options["reasoning"] = True
    settings = with_upstream_model(settings)
    if settings.chosen_model:
        options["model"] = settings.chosen_model
    with connect(settings, work=new_id("generate")) as service:
        job = service.client.submit(**options)
        if job.waiting_for:
            print(f"Waiting for {job.waiting_for}", file=sys.stderr)
        try:
            if as_json:
                job = service.client.wait(job.id)
                print_json(job.model_dump(exclude_unset=True))
                raise typer.Exit(job.status != "succeeded")
            print_stream(service.client, job.id)
            if notice := service.client.get(job.id).notice:
                print(notice, file=sys.stderr)
        except (KeyboardInterrupt, BrokenPipeError):
            service.client.cancel(job.id)
            raise


def print_stream(client: Client, job_id: str) -> None:
    last = "\n"
    try:
        for last in client.stream(job_id):
            print(plain(last) if sys.stdout.isatty() else last, end="", flush=True)
    finally:
        if not last.endswith("\n"):
            print()
