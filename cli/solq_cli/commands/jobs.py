"""`solq jobs`."""

from itertools import islice
from typing import Annotated

import typer

from solq.jobs.lifecycle import State
from solq.settings import Settings
from solq_cli.commands.generate import print_stream
from solq_cli.options import CLIENT, AsJson, with_settings
from solq_cli.output.printing import local_time, plain, print_json, print_table
from solq_cli.runtime.connection import connect
from solq_client.types import Job

app = typer.Typer(help="List, read, watch, cancel and delete jobs.", no_args_is_help=True)

JobId = Annotated[str, typer.Argument(metavar="ID")]
_PREVIEW_CHARACTERS = 50


@app.command("list")
@with_settings(*CLIENT)
def list_jobs(
    settings: Settings,
    status: State | None = None,
    limit: Annotated[int, typer.Option(min=1)] = 20,
    as_json: AsJson = False,
) -> None:
    """The newest jobs."""
    with connect(settings) as service:
        _show(list(islice(service.client.jobs(status), limit)), as_json)


@app.command()
@with_settings(*CLIENT)
def get(settings: Settings, job_id: JobId, as_json: AsJson = False) -> None:
    """One job, with its output so far."""
    with connect(settings) as service:
        job = service.client.get(job_id)
    _show([job], as_json)
    if not as_json:
        print(f"\n{plain(job.output)}")


@app.command()
@with_settings(*CLIENT)
def watch(settings: Settings, job_id: JobId) -> None:
    """Stream a job's output to stdout, from its start."""
    with connect(settings) as service:
        if reason := service.client.get(job_id).waiting_for:
            typer.echo(f"Waiting for {reason}", err=True)
        print_stream(service.client, job_id)


@app.command()
@with_settings(*CLIENT)
def cancel(settings: Settings, job_id: JobId, as_json: AsJson = False) -> None:
    """Stop a job. Its output so far is kept."""
    with connect(settings) as service:
        _show([service.client.cancel(job_id)], as_json)


@app.command()
@with_settings(*CLIENT)
def delete(settings: Settings, job_id: JobId) -> None:
    """Erase a job and its output."""
    with connect(settings) as service:
        service.client.delete(job_id)


def _show(jobs: list[Job], as_json: bool) -> None:
    if as_json:
        for job in jobs:
            print_json(job.model_dump(exclude_unset=True))
        return
    print_table(
        ["ID", "STATUS", "CREATED", "TOKENS", "OUTPUT"],
        [
            [
                job.id,
                job.status,
                local_time(job.created_at),
                job.usage.completion_tokens,
                _note(job),
            ]
            for job in jobs
        ],
    )


def _note(job: Job) -> str:
    if job.error:
        return job.error.message
    return (
        f"(waiting for {job.waiting_for})" if job.waiting_for else job.output[:_PREVIEW_CHARACTERS]
    )
