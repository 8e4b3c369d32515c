"""The bytes that each token stands for."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Tokenizer
from tokenizers.models import BPE

from solq_engine.errors import StartError


class Vocabulary:
    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        try:
            source = path.read_text(encoding="utf-8-sig")
            tokenizer = Tokenizer.from_str(source)
        except Exception as error:  # tokenizers raises nothing more specific
            raise StartError(f"{path} is not a valid tokenizer: {error}") from None
        tokenizer.no_padding()
        tokenizer.no_truncation()
        # Some checkpoints list added tokens only in tokenizer_config.json.
        listed = settings.get("added_tokens_decoder", {})
        more = [listed[k] for k in sorted(listed, key=int) if tokenizer.id_to_token(int(k)) is None]
        for token in more:
            tokenizer.add_tokens([AddedToken(**token)])
        # The digest must not depend on the files' spacing, or on the version of this library.
        meaning = json.dumps([json.loads(source), more], sort_keys=True)
        self.digest = hashlib.sha256(meaning.encode()).hexdigest()

        self._tokenizer = tokenizer
        self.tokenizer_json: str = tokenizer.to_str()
        self._added = tokenizer.get_added_tokens_decoder()
        self.special_ids = frozenset(key for key, token in self._added.items() if token.special)

        # Reading them from `tokenizer_json` would parse a large vocabulary once more.
        hollow = Tokenizer(BPE())
        hollow.decoder, hollow.normalizer = tokenizer.decoder, tokenizer.normalizer
        parts = json.loads(hollow.to_str())
        decoder = json.dumps(parts["decoder"])
        self._byte_level = '"ByteLevel"' in decoder
        if not self._byte_level and "\\u2581" not in decoder:
            raise StartError("Only byte-level BPE and SentencePiece tokenizers are supported.")
        # Gemma's tokenizer only replaces spaces. It adds none before a text, and so strips none.
        only_replaces = (parts["normalizer"] or {}).get("type") == "Replace"
        strips = '"Strip"' in decoder or '"Metaspace"' in decoder
        self._pads = not self._byte_level and (strips or not only_replaces)
        self._alphabet = _byte_alphabet()
        self._spellings: dict[int, bytes] = {}

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False).ids
        return ids

    def token_id(self, token: str) -> int | None:
        token_id: int | None = self._tokenizer.token_to_id(token)
        return token_id

    def pads_first_word(self, previous_token: int) -> bool:
        """SentencePiece puts a space, which is not part of the text, before a turn's first word."""
        return self._pads and previous_token in self.special_ids

    def spell(self, token: int) -> bytes:
        spelling = self._spellings.get(token)
        if spelling is None:
            spelling = self._spellings[token] = self._look_up(token)
        return spelling

    def _look_up(self, token: int) -> bytes:
        # A model's matrices may be padded beyond the tokenizer's last token.
        piece: str = self._tokenizer.id_to_token(token) or ""
        if self._byte_level:
            if token in self._added or not all(letter in self._alphabet for letter in piece):
                return piece.encode()
            return bytes(self._alphabet[letter] for letter in piece)
        if re.fullmatch(r"<0x[0-9A-F]{2}>", piece):
            return bytes.fromhex(piece[3:5])
        return piece.replace("\u2581", " ").encode()


def _byte_alphabet() -> dict[str, int]:
    """Byte-level BPE writes a visible Latin-1 byte as itself and the others from U+0100 on."""
    visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    hidden = sorted(set(range(256)) - set(visible))
    return {chr(byte): byte for byte in visible} | {
        chr(0x100 + index): byte for index, byte in enumerate(hidden)
    }
