"""The options of a request that say how to read its files. The readers' process needs none."""

from typing import Annotated

from pydantic import AfterValidator, Field

from solq.documents.encoding import is_encoding


def _is_known(encoding: str) -> str:
    if not is_encoding(encoding):
        raise ValueError("unknown encoding; give a name such as cp1252, gbk or shift_jis")
    return encoding


EncodingName = Annotated[str, Field(max_length=60), AfterValidator(_is_known)]
