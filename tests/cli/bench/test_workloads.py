import json

import pytest

from solq_cli.commands.bench.timing import BenchError, RequestTiming, figures_of
from solq_cli.commands.bench.workloads import load_workloads, read_texts, warm_up_for

TEXTS = ["Café\u2028menu", "世界 👩‍💻"]
LINES = [json.dumps({"id": 1, "text": text}, ensure_ascii=False) for text in TEXTS]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("between", ["\n", "\r\n", "\n\n"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, between):
    path = tmp_path / "texts.jsonl"
    path.write_bytes(between.join(LINES).encode(encoding))
    assert read_texts(path, 16) == TEXTS


@pytest.mark.parametrize("line", ["plain words", "[1]", '{"text": 3}', '{"text": " "}', "{}"])
def test_a_bad_line_is_named(tmp_path, line):
    path = tmp_path / "texts.jsonl"
    path.write_text(f'{{"text": "fine"}}\n{line}\n')
    with pytest.raises(BenchError, match=r"texts\.jsonl, line 2"):
        read_texts(path, 16)


def test_an_empty_or_missing_file_is_named(tmp_path):
    path = tmp_path / "texts.jsonl"
    with pytest.raises(BenchError, match=r"Can't read .*texts\.jsonl"):
        read_texts(path, 16)
    path.write_text("\n")
    with pytest.raises(BenchError, match="is empty"):
        read_texts(path, 16)


def test_the_workloads_take_the_start_of_a_long_file(tmp_path):
    path = tmp_path / "texts.jsonl"
    path.write_text("".join(f'{{"text": "t{number}"}}\n' for number in range(100)))
    workloads = load_workloads(path, path)
    shapes = {name: (each.texts[-1], each.max_tokens) for name, each in workloads.items()}
    assert shapes == {
        "single": ("t0", 128),
        "chat": ("t63", 128),
        "summarize": ("Summarize: t15", 64),
    }


def test_no_made_up_prompt_repeats_or_is_seen_in_the_warm_up():
    workloads = load_workloads(None, None).values()
    assert [len(set(each.texts)) for each in workloads] == [1, 64, 16]
    for workload in workloads:
        assert not set(workload.texts) & set(warm_up_for(workload).texts)


def test_figures_run_to_the_last_result():
    timings = [RequestTiming(100, 10, second / 10, second) for second in range(20, 0, -1)]
    figures = figures_of(timings, 10, counts_input=False)
    assert (figures.tokens_per_second, figures.latency_p95) == (10, 19)
    assert figures.first_token_median == pytest.approx(1.05)
    assert figures_of(timings, 10, counts_input=True).tokens_per_second == 110


def test_a_short_answer_voids_the_run():
    with pytest.raises(BenchError, match="9 tokens instead of 10"):
        figures_of([RequestTiming(100, 9, 0.5, 1)], 10, counts_input=False)
