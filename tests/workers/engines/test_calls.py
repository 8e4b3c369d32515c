import json

import pytest

from solq_workers.engines.upstream.calls import calls_left_in


def written(city):
    call = json.dumps({"name": "weather", "arguments": {"city": city}})
    return f"<tool_call>\n{call}\n</tool_call>"


@pytest.mark.parametrize("cities", [["Oslo"], ["Oslo", "Rome"], ["a </tool_call> b"]])
def test_calls_that_a_server_left_in_the_text_are_found(cities):
    text, calls = calls_left_in("One moment.\n" + "\n".join(map(written, cities)))
    assert text == "One moment.\n"
    assert [(call["name"], json.loads(call["arguments"])) for call in calls] == [
        ("weather", {"city": city}) for city in cities
    ]


def test_a_mere_mention_of_the_tag_stays_text():
    assert calls_left_in("Write <tool_call> first.") == ("Write <tool_call> first.", [])


def test_a_call_that_the_cap_cut_keeps_its_start():
    assert calls_left_in(written("Oslo")[:-18])[1] == [
        {"name": "weather", "arguments": '{"city": "Os'}
    ]
