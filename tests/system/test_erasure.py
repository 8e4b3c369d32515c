"""What is deleted, has expired or was not to be stored leaves the data folder."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import islice

from solq.store.db.database import Database
from solq_cli.runtime.data_folder import DATABASE
from testkit.openai_clients import batch_when, connect, line, say, start_batch
from testkit.processes import run_solq
from testkit.waiting import until
from tests.support.scripted_engine import counting, dictate
from tests.workers.webhooks.receiver import SECRET, Receiver

MARK = "7e57ab1e"
SAYS_MARK = f"{MARK} {dictate(MARK)}"


def is_marked(server):
    files = (file for file in server.settings["data_dir"].rglob("*") if file.is_file())
    return any(MARK.encode() in file.read_bytes() for file in files)


def until_wiped(server):
    until(lambda: not is_marked(server), pause=0.2)


@contextmanager
def busy(server):
    """Other jobs run and are listed meanwhile, and a stream is open."""
    stop = threading.Event()

    def work():
        while not stop.wait(0.05):
            assert server.client.generate("Other", max_tokens=2).output == counting(2)
            server.http.get("/v1/jobs").raise_for_status()

    held = server.client.submit("hold", max_tokens=9)
    with ThreadPoolExecutor(1) as pool, server.socket(f"/v1/jobs/{held.id}/ws"):
        working = pool.submit(work)
        try:
            yield
        finally:
            stop.set()
        working.result()


def test_deleted_and_unstored_work_leaves_a_busy_folder(scripted):
    server = scripted(webhook_secret=SECRET, webhook_allow="127.0.0.1").ready()
    client, http = connect(server), server.http
    with busy(server), Receiver() as receiver:
        hook = {"webhook_url": f"{receiver.url}?token={MARK}"}
        body = {"text": SAYS_MARK, "temperature": 0, "metadata": {"a": MARK}} | hook
        job, copy = (http.post("/v1/process", json=body).json() for _ in range(2))
        assert (copy["cached"], copy["output"]) == (True, MARK)
        running = http.post("/v1/jobs", json={"text": f"hold {MARK}"} | hook).json()
        response = client.responses.create(input=SAYS_MARK, instructions=MARK)
        batch = batch_when(client, start_batch(client, [line(MARK, SAYS_MARK)], extra_body=hook))
        form = {"files": (f"{MARK}.txt", f"A river runs through {MARK}.")}
        summary = http.post("/v1/summaries", files=form, data={"max_tokens": "16"}).json()
        until(lambda: http.get(f"/v1/batches/{summary['id']}").json()["status"] == "completed")
        assert is_marked(server)
        for path in (
            *(f"jobs/{each['id']}" for each in (job, copy, running)),
            f"responses/{response.id}",
            f"batches/{batch.id}",
            f"files/{batch.input_file_id}",
            f"batches/{summary['id']}",
        ):
            http.delete(f"/v1/{path}").raise_for_status()

        chat, unstored = client.chat.completions.create, {"model": None, "store": False}
        answer = chat(messages=say(SAYS_MARK), n=2, **unstored)
        assert [choice.message.content for choice in answer.choices] == [MARK, MARK]
        assert client.responses.create(input=SAYS_MARK, **unstored).output_text == MARK
        raw = {"prompt": SAYS_MARK, "store": False}
        for stream in (False, True):
            assert MARK in http.post("/v1/completions", json=raw | {"stream": stream}).text
        for create, given in ((chat, "messages"), (client.responses.create, "input")):
            assert MARK in str(list(create(**{given: say(SAYS_MARK)}, stream=True, **unstored)))
            with create(**{given: say(f"hold {MARK}")}, stream=True, **unstored) as abandoned:
                next(abandoned)
        until_wiped(server)

    kept = chat(model=None, messages=say(SAYS_MARK))
    assert server.client.get(kept.id.replace("chatcmpl-", "job_")).output == MARK


def test_an_unstored_job_lasts_while_its_api_lives_and_no_longer(scripted):
    server = scripted().ready()
    options = {"model": None, "messages": say(f"hold {MARK}"), "stream": True, "store": False}
    with closing(Database(server.settings["data_dir"] / DATABASE)) as database:

        def due_times():
            with database.read() as tx:
                return tx.connection.exec_driver_sql("SELECT due_at FROM chores").scalars().all()

        with connect(server).chat.completions.create(**options) as stream:
            list(islice(stream, 2))
            (first,) = due_times()
            until(lambda: due_times()[0] > first, pause=0.1)
            server.kill()
    assert is_marked(server)
    until_wiped(server.start().ready())


def test_expired_work_leaves_the_folder(scripted):
    server = scripted().ready()
    client = connect(server)
    assert server.client.generate(SAYS_MARK).output == MARK
    assert batch_when(client, start_batch(client, [line(MARK, SAYS_MARK)])).status == "completed"
    server.kill()
    assert is_marked(server)
    until_wiped(scripted(retention_days=1 / 86_400).ready())


def test_a_command_with_no_server_wipes_what_it_deletes(scripted):
    server = scripted().ready()
    job = server.client.generate(SAYS_MARK)
    server.kill()
    assert is_marked(server)
    deleted = run_solq("jobs", "delete", job.id, data_dir=server.settings["data_dir"])
    assert deleted.returncode == 0, deleted.stderr
    assert not is_marked(server)


def test_deleted_maps_leave_the_folder_however_they_ended(scripted):
    server = scripted().ready()
    http = server.http
    table = f"{MARK}\n" + "".join(f"{MARK} {number}\n" for number in range(300))
    options = {"system": MARK, "max_tokens": 8, "metadata": {MARK: MARK}}
    file = http.post("/v1/files", files={"file": (f"{MARK}.csv", table)}).json()["id"]
    done, failed, held = (
        http.post("/v1/maps", json=options | {"file_id": file, "prompt": prompt}).json()["id"]
        for prompt in (f"{MARK} {{{{{MARK}}}}}", f"{{{{no {MARK}}}}}", f"hold {{{{{MARK}}}}}")
    )
    until(lambda: http.get("/v1/jobs", params={"batch_id": held}).json()["data"])
    http.post(f"/v1/batches/{held}/cancel").raise_for_status()
    paths = [f"/v1/batches/{each}" for each in (done, failed)]
    until(lambda: [http.get(path).json()["status"] for path in paths] == ["completed", "failed"])
    assert http.post("/v1/files", files={"file": table}, data={"purpose": "none"}).is_error
    for path in (*(f"batches/{each}" for each in (done, failed, held)), f"files/{file}"):
        http.delete(f"/v1/{path}").raise_for_status()
    until_wiped(server)
