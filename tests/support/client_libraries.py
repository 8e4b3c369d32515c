"""Asks for a typed object through each client library, set up as its own docs say.

instructor pins a package that solq's environment has a newer version of, so this runs in an
environment of its own, and imports nothing of solq's. With no arguments, it makes that environment.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

PINS = [
    "instructor==1.18.0",
    "pydantic-ai-slim[openai]==2.82.0",
    "llama-index-llms-openai-like==0.8.1",
    "langchain-openai==1.8.11",
]
HOME = Path(os.environ.get("CLIENT_LIBRARIES") or Path(__file__).parents[2] / ".peers" / "clients")
QUESTION = "Anna is 31 and lives in Oslo."


class Person(BaseModel):
    """A person."""

    name: str = Field(max_length=20)
    age: int = Field(ge=0, le=120)
    city: Literal["Oslo", "Rome"]


def with_instructor(url, model):
    import instructor
    from openai import OpenAI

    client = instructor.from_openai(OpenAI(base_url=url, api_key="unused"))
    messages = [{"role": "user", "content": QUESTION}]
    return client.chat.completions.create(model=model, response_model=Person, messages=messages)


def with_pydantic_ai(url, model):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    chat = OpenAIChatModel(model, provider=OpenAIProvider(base_url=url, api_key="unused"))
    return Agent(chat, output_type=Person).run_sync(QUESTION).output


def with_llama_index(url, model):
    from llama_index.core import PromptTemplate
    from llama_index.llms.openai_like import OpenAILike

    abilities = {"is_chat_model": True, "is_function_calling_model": True}
    llm = OpenAILike(model=model, api_base=url, api_key="unused", timeout=1800, **abilities)
    return llm.structured_predict(Person, PromptTemplate(QUESTION))


def with_langchain(url, model, **options):
    from langchain_openai import ChatOpenAI

    llm = ChatOpenAI(model=model, base_url=url, api_key="unused")
    return llm.with_structured_output(Person, **options).invoke(QUESTION)


LIBRARIES = {
    "instructor": with_instructor,
    "pydantic-ai": with_pydantic_ai,
    "llama-index": with_llama_index,
    "langchain": with_langchain,
    "langchain-tools": lambda *given: with_langchain(*given, method="function_calling"),
}


def is_installed():
    return (HOME / "installed").exists() and (HOME / "installed").read_text() == " ".join(PINS)


def install():
    if not is_installed():
        subprocess.run([sys.executable, "-m", "venv", HOME], check=True)
        subprocess.run([HOME / "bin/pip", "install", "--quiet", "--no-compile", *PINS], check=True)
        (HOME / "installed").write_text(" ".join(PINS))


def ask_all(url, model):
    """Each library's object as a dict, or its error as text."""
    env = os.environ | {"PYTHONPATH": "", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    command = [HOME / "bin/python", "-P", __file__, f"{url}/v1", model]
    printed = subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(printed.splitlines()[-1])


def main(url, model):
    def ask(library):
        try:
            person = library(url, model)
            return person.model_dump() if isinstance(person, Person) else repr(person)
        except Exception as error:
            return repr(error)

    print(json.dumps({name: ask(library) for name, library in LIBRARIES.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else install()
