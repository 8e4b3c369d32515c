"""The token ids that every contender gets, from transformers' tokenizer and chat template.

transformers runs in a child process: torch's libraries, once mapped by the race itself, would
be shared with the contenders and lower their PSS.
"""

import hashlib
import json
import subprocess
import sys

from benchmarks.race import peers
from solq_cli.commands.bench.timing import BenchError

Prompts = list[list[int]]


def tokenize(model: str, texts: list[str]) -> dict[str, list[int]]:
    request = json.dumps([str(peers.model_folder(model)), texts])
    saved = peers.HOME / "prompts" / f"{hashlib.sha256(request.encode()).hexdigest()[:16]}.json"
    if not saved.exists():
        command = [sys.executable, "-m", __name__]
        child = subprocess.run(
            command, input=request, stdout=subprocess.PIPE, text=True, cwd=peers.ROOT, check=False
        )
        if child.returncode:
            raise BenchError(f"Can't apply the chat template of {model}, for the reason above.")
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_text(child.stdout)
    return dict(zip(texts, json.loads(saved.read_text()), strict=True))


def _main() -> None:
    from transformers import AutoTokenizer

    folder, texts = json.load(sys.stdin)
    prompts = AutoTokenizer.from_pretrained(folder).apply_chat_template(
        [[{"role": "user", "content": text}] for text in texts],
        add_generation_prompt=True,
        enable_thinking=False,
        return_dict=False,
    )
    json.dump(prompts, sys.stdout)


if __name__ == "__main__":
    _main()
