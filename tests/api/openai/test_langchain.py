from typing import Literal

import pytest
from langchain_openai import ChatOpenAI
from pydantic import BaseModel


class Sentiment(BaseModel):
    label: Literal["positive", "negative"]


@pytest.mark.parametrize("use_responses_api", [False, True])
def test_chat_openai(service, model, use_responses_api):
    options = {"base_url": f"{service.url}/v1", "api_key": "unused", "model": model}
    llm = ChatOpenAI(**options, use_responses_api=use_responses_api, temperature=0, max_tokens=40)
    expected = service.client.generate("Hello", temperature=0, max_tokens=40)
    answer = llm.invoke("Hello")
    assert answer.text == expected.output
    assert answer.usage_metadata["total_tokens"] == expected.usage.total_tokens
    assert "".join(chunk.text for chunk in llm.stream("Hello")) == expected.output
    assert [each.text for each in llm.batch(["Hello"] * 3)] == [expected.output] * 3
    assert isinstance(llm.with_structured_output(Sentiment).invoke("I like it"), Sentiment)
