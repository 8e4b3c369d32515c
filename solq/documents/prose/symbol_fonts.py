"""Fonts that draw a symbol for a letter: in Symbol, `m` is μ, and `³` is ≥."""

import re

UNKNOWN = "\ufffd"
# Word and PDF writers move a symbol font's codes up to here, into Unicode's private use area.
_PRIVATE_BASE = 0xF000
_PRIVATE = re.compile("[\uf020-\uf0ff]")

_SYMBOL = dict(
    enumerate(
        " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_"
        "‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼",
        0x20,
    )
) | dict(
    enumerate(
        "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓"
        "◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪\ufffd⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭",
        0xA0,
    )
)
# Of the picture fonts, only the ticks, boxes, bullets, faces and arrows say something in a text.
_WINGDINGS = {0x22: "✂", 0x28: "☎", 0x2A: "✉", 0x43: "👍", 0x44: "👎", 0x46: "☞", 0x4A: "☺"}
_WINGDINGS |= {0x4B: "😐", 0x4C: "☹", 0x6C: "●", 0x6E: "■", 0x6F: "□", 0x70: "□", 0x71: "❑"}
_WINGDINGS |= {0x72: "❒", 0x75: "◆", 0x76: "❖", 0x77: "⬥", 0x78: "☒", 0x9F: "•", 0xA1: "○"}
_WINGDINGS |= {0xA7: "▪", 0xA8: "☐", 0xAB: "★", 0xD8: "➢"}
_WINGDINGS |= dict(enumerate("⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿", 0x80))
_WINGDINGS |= dict(enumerate("←→↑↓↖↗↙↘←→↑↓↖↗↙↘⇦⇨⇧⇩⬄⇳", 0xDF))
_WINGDINGS |= dict(enumerate("✗✓☒☑", 0xFB))
_FONTS = {
    "symbol": _SYMBOL,
    "symbolmt": _SYMBOL,
    "wingdings": _WINGDINGS,
    "wingdingsregular": _WINGDINGS,
    "wingdings2": dict(enumerate("✗✓☒☑☒☒", 0x4F)) | {0x97: "•", 0xA3: "☐"},
    "wingdings3": {},
    "webdings": {0x61: "✓", 0x63: "□", 0x72: "✗"},
    "zapfdingbats": dict(enumerate("✓✔✕✖✗✘", 0x33)) | {0x48: "★", 0x6C: "●", 0x6E: "■"},
}


def is_symbol_font(font: str) -> bool:
    return _key(font) in _FONTS


def symbol(font: str, code: int) -> str:
    """A symbol that isn't known becomes U+FFFD, so that the gap shows."""
    if code > 0xFF and not _PRIVATE_BASE <= code <= _PRIVATE_BASE + 0xFF:
        return chr(code)
    code &= 0xFF
    if code <= 0x20:
        return chr(code)
    return _FONTS[_key(font)].get(code, UNKNOWN) if is_symbol_font(font) else UNKNOWN


def shown(font: str, text: str) -> str:
    """What `text` looks like in `font`."""
    if not is_symbol_font(font):
        return text
    return "".join(" " if letter == "\xa0" else symbol(font, ord(letter)) for letter in text)


def private_codes_shown(font: str, text: str) -> str:
    """For a format in which the font affects only the codes in the private use area."""
    return _PRIVATE.sub(lambda code: symbol(font, ord(code[0])), text)


def _key(font: str) -> str:
    """A PDF names a font's subset `ABCDEF+Symbol`, and CSS lists alternatives after a comma."""
    return re.sub(r"^[a-z]{6}\+|,.*|\W", "", font.lower())
