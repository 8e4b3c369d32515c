import subprocess
import sys
from pathlib import Path

SCRIPT = """
import sys
sys.modules["llguidance"] = None
import solq_engine.process
from tests.engine.driving import new_engine, request

adds = [request("bound", [5], grammar='start: "a"'), request("free", [5], 3)]
outputs = new_engine(sys.argv[1]).generate(adds)
print(outputs["free"].finish_reason, *outputs["bound"].error)
"""


def test_the_engine_starts_and_refuses_only_the_jobs_that_need_it(folders):
    command = [sys.executable, "-c", SCRIPT, folders("llama")]
    result = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    expected = "length grammar_failed This worker lacks the package llguidance"
    assert result.stdout.startswith(expected), result.stderr
