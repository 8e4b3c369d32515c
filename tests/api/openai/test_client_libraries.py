import os

import pytest

from tests.support import client_libraries


def test_each_library_gets_its_typed_object_from_a_model_with_no_tool_format(service, model):
    if not client_libraries.is_installed():
        advice = "Run `python tests/support/client_libraries.py` to install the client libraries."
        (pytest.fail if os.environ.get("CI") else pytest.skip)(advice)
    answers = client_libraries.ask_all(service.url, model)
    assert answers.keys() == client_libraries.LIBRARIES.keys()
    for name, answer in answers.items():
        assert isinstance(answer, dict), f"{name}: {answer}"
        client_libraries.Person(**answer)
