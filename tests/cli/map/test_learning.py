import subprocess
from functools import partial
from pathlib import Path

import pytest

from testkit.processes import environment
from testkit.waiting import PATIENCE_SECONDS, until
from tests.cli.map.test_command import read_csv, write_csv
from tests.support.learning_maps import reviews
from tests.support.scripted_engine import PROGRAM

MAP = ["map", "in.csv", "--prompt={{text}}", "--field=topic:river,train", "--out=o.csv"]
LEARN = [*MAP, "--labels=topic=truth", "--learn"]


@pytest.fixture
def server(scripted, tiny_encoder):
    return scripted(embedding_model=tiny_encoder).ready()


def write(rows):
    write_csv("in.csv", [["text", "truth"], *(row.values() for row in rows)])


def written(*names):
    header, *rows = read_csv("o.csv")
    return [tuple(row[header.index(name)] for name in names) for row in rows]


def test_it_learns_reports_and_runs_again_only_when_the_table_changes(solq, server):
    run, rows = partial(solq, server=server), reviews(1200, labelled_every=8)
    rows.insert(3, {"text": " ", "truth": "river"})
    write(rows)
    first = run(*LEARN)
    assert (first.exit_code, "1,200 answered (0 reused" in first.stderr) == (3, True)
    assert "topic: The classifier answered 1,050 rows, the model 0, and labels 150." in first.stderr
    assert "Estimated accuracy of the unlabelled rows: 100.0% (95% interval" in first.stderr
    assert "answered 100 or more." in first.stderr and "Learning saved" in first.stderr
    sources = ["label" if row["truth"] else "learned" for row in rows]
    expected = [(row["text"][:5], source) for row, source in zip(rows, sources, strict=True)]
    assert written("topic", "solq_source") == [*expected[:3], ("", ""), *expected[4:]]

    table, again = Path("o.csv").read_bytes(), run(*LEARN)
    assert "Started" not in again.stderr and "(1,200 reused" in again.stderr
    assert "The classifier answered 1,050" in again.stderr and Path("o.csv").read_bytes() == table

    rows[1]["truth"] = "river"
    write(rows)
    assert "and labels 151." in run(*LEARN).stderr
    assert (
        "(0 reused" in run(*MAP, "--sample=5").stderr
    )  # No learned answer passes for the model's.


def test_it_says_why_it_does_not_learn(solq, server):
    write(reviews(9))
    done = solq(*MAP, "--learn", server=server)
    assert "It is not learned. 9 rows are too few" in done.stderr
    assert written("solq_source") == [("model",)] * 9


def test_a_killed_command_continues_its_batch(solq, script, tiny_encoder, tmp_path):
    rows = reviews(600, labelled_every=6)
    rows[0]["text"] += " hold"
    write(rows)
    env = environment(model=script, embedding_model=tiny_encoder, data_dir=tmp_path / "data")
    log = tmp_path / "log"
    with log.open("w") as file, subprocess.Popen([*PROGRAM, *LEARN], env=env, stderr=file) as first:
        try:
            until(lambda: "Started" in log.read_text())
        finally:
            first.kill()
    (script / "release").touch()
    options = {"capture_output": True, "text": True, "timeout": PATIENCE_SECONDS, "check": True}
    assert "Continuing batch_" in subprocess.run([*PROGRAM, *LEARN], env=env, **options).stderr
    assert written("topic") == [(row["text"][:5],) for row in rows]


@pytest.mark.parametrize(
    ("count", "is_slow", "flags", "said"),
    [
        (6000, True, [], "--learn may be much faster: the model first answers 1,007 rows (about"),
        (900, True, ["--labels=topic=truth"], "a classifier that is fitted on your labels"),
        (900, False, ["--labels=topic=truth"], None),
        (900, True, [], None),
        (6000, True, ["--field=why"], None),
        (900, False, ["--labels=topic=truth", "--learn"], "the model first answers 100 rows"),
        (90, False, ["--learn"], "'topic' is not learned. 90 rows are too few"),
    ],
)
def test_a_dry_run_says_what_learning_would_do(solq, monkeypatch, count, is_slow, flags, said):
    monkeypatch.setattr("solq_cli.runner.estimate._CORE_SPEED", 1e3 if is_slow else 1e15)
    write(reviews(count, labelled_every=6))
    last = solq(*MAP, *flags, "--dry-run").stdout.splitlines()[-1]
    assert said in last if said else last.startswith("Time: about")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--agreement=0.9"], "--agreement needs --learn"),
        (["--learn", "--labels=topic=truth", "--check=3"], "--check or --learn"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(solq, flags, said):
    refused = solq(*MAP, *flags)
    assert (refused.exit_code, said in refused.stderr) == (2, True)
