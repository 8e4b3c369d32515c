"""`solq.Client` and `solq.AsyncClient`."""

import asyncio
import inspect
import socket
import threading
from contextlib import suppress

import pytest

import solq
from solq import APIError, AsyncClient, Client, JobError, SolqError, UnreachableError
from solq.jobs.request import JobRequest
from solq_client.types import JobOptions
from tests.support.scripted_engine import counting
from tests.support.waiting import free_port


def test_the_public_names():
    names = "APIError AsyncClient Client Job JobError SolqError UnreachableError"
    assert solq.__all__ == names.split()


def test_the_two_clients_take_the_same_arguments():
    def methods(kind):
        public = (name for name in vars(kind) if not name.startswith("_") or name == "__init__")
        return {name: inspect.signature(getattr(kind, name)).parameters for name in public}

    assert methods(Client) == methods(AsyncClient)
    assert {"text", *JobOptions.__annotations__} == set(JobRequest.model_fields)


def test_the_async_client_runs_jobs_side_by_side(service):
    async def main():
        async with AsyncClient(service.url) as client:
            jobs = await asyncio.gather(*(client.generate(f"{n}", max_tokens=9) for n in range(20)))
            streamed = "".join([text async for text in client.stream(jobs[0].id)])
            listed = {job.id async for job in client.jobs("succeeded")}
            await client.delete(jobs[0].id)
            with pytest.raises(APIError) as refusal:
                await client.get(jobs[0].id)
        assert streamed == jobs[0].output
        assert listed >= {job.id for job in jobs}
        assert (refusal.value.status, refusal.value.code) == (404, "job_not_found")

    asyncio.run(main())


def test_a_submission_whose_answer_is_lost_makes_one_job(service):
    def relay(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)

    def lose_the_first_answer(listener):
        for lose in (True, False):
            near, _ = listener.accept()
            with near, socket.create_connection(("127.0.0.1", service.port)) as far:
                threading.Thread(target=relay, args=(near, far), daemon=True).start()
                if lose:
                    assert b"202" in far.recv(65536)
                    near.shutdown(socket.SHUT_RDWR)
                else:
                    relay(far, near)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=lose_the_first_answer, args=[listener], daemon=True).start()
        with Client(f"http://127.0.0.1:{listener.getsockname()[1]}") as client:
            job = client.submit("Hello", max_tokens=1, metadata={"test": "lost answer"})
    newest = service.http.get("/v1/jobs?limit=2").json()["data"]
    assert [each["id"] for each in newest if each["metadata"] == job.metadata] == [job.id]


def test_a_stream_resumes_by_itself_after_a_restart(scripted, script):
    server = scripted(lease_seconds=1).ready()
    stream = server.client.stream(server.client.submit("hold", max_tokens=8).id)
    text = next(stream)
    server.kill()
    (script / "release").touch()
    server.start()
    assert text + "".join(stream) == counting(8)

    (script / "release").unlink()
    job = server.client.submit("hold", max_tokens=8)
    server.client.cancel(job.id)
    with pytest.raises(JobError, match="cancelled"):
        list(server.client.stream(job.id))


def test_mistakes_in_reaching_the_service_are_named():
    url = f"http://127.0.0.1:{free_port()}"
    with Client(url, retry_seconds=0) as client, pytest.raises(UnreachableError, match=url):
        client.get("job_1")
    with pytest.raises(SolqError, match="closed"):
        client.get("job_1")
    with pytest.raises(SolqError, match="not a URL"):
        Client("localhost:8750")
