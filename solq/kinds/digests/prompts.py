"""What a digest asks the model, and how it reads the answers.

A small model ignores a limit on its length, but follows examples. Those begin every prompt alike,
so the engine reads them once.
"""

import json
import re
from collections.abc import Sequence

from solq.kinds.summaries.language import ENGLISH, WORD, language_of
from solq.kinds.summaries.passages import passages

QUESTION_TOKENS = 32
_NAME_WORDS, _NAME_CHARACTERS = 8, 80

_QUESTION = """\
Someone gives an instruction for a digest of many texts. If it picks out only some of the texts, \
write a yes/no question that tells whether one text is among them. Otherwise write ALL.

Instruction: What do guests praise?
Question: Does the text praise something?
Instruction: What are the main topics?
Question: ALL
Instruction: Focus on delays and their causes.
Question: Does the text mention a delay?
Instruction: Keep it short and plain.
Question: ALL
Instruction: What do people write to us about?
Question: ALL

Write only the question, or ALL.
Instruction: {}"""

_ROWS = """\
Sum up each list of texts in one short sentence.

Texts:
- the app crashes when I upload a photo
- Photos never finish uploading!!
- how do i make an album private
Sentence: People say that uploading photos fails, and ask about private albums.

Texts:
- set the oven to 200 degrees
- is the dishwasher done
Sentence: People ask to set the oven and to check on the dishwasher.

Texts:
- Pump 3 lost pressure overnight.
- Valve on line B leaks, replaced seal
Sentence: The texts report a pump that lost pressure and a leaking valve.

{}Texts:
{}
Sentence:"""

_EXCERPTS = """\
Say in one short sentence what each list of excerpts is mainly about. Give at most two points.

Excerpts:
- Leeds council voted on Tuesday to close Mill Road to cars from June. Shop owners fear that trade \
will fall. The vote followed two years of debate.
Sentence: Leeds council voted to close Mill Road to cars, which worries shop owners.

Excerpts:
- Ana: so um the roof , it leaks again . Ben: Yeah . Uh a new one is over our budget .
- Ben: I got , I got two offers for the roof . Ana: Mm-hmm . So what would it cost ?
Sentence: The speakers discuss the cost of a new roof.

{}Excerpts:
{}
Sentence:"""

_NAME = """\
Give each list of texts one topic of two to five words, which covers most of them. Answer in JSON.

Texts:
- the app crashes when I upload a photo
- Photos never finish uploading!!
- how do i make an album private
Answer: {{"topic": "Photo uploads and albums"}}

Texts:
- A nurse has run her hundredth marathon.
- Twins met again after forty years apart.
Answer: {{"topic": "Personal stories"}}

{}Texts:
{}
Answer:"""
# Unbound, a small model often opens with "Here are the topics", and names each text.
NAME_SCHEMA = {
    "type": "object",
    "properties": {"topic": {"type": "string"}},
    "required": ["topic"],
    "additionalProperties": False,
}
_NAME_IN_JSON = re.compile(
    r'(?i)"topic"\s*:\s*("(?:[^"\\]|(?-i:\\["\\/nrt])|(?-i:\\u)(?!d[89a-f])[0-9a-f]{4})*")'
)

_OVERVIEW = """\
Each list has the themes of some texts, each with an example. Say in one short sentence which \
themes the texts cover.

Themes:
- Photo uploads (People say that a large photo fails to upload.)
- Billing questions (People ask why they were charged twice in May.)
- Account access (People ask how to reset a password.)
Sentence: People write about photo uploads, billing and account access.

Themes:
- Local roads (Leeds council voted to close Mill Road to cars.)
- School news (A primary school has won a prize for its garden.)
Sentence: The texts cover local roads and schools.

{}Themes:
{}
Sentence:"""

_LABEL = re.compile(
    r"(?i)^\W*(?:title|name|theme|(?:common )?topic|summary|sentence|question|answer)\W*:\W*"
)
# The model may speak of its prompt. What it "summarizes that" can stand alone.
_OF_THE_PROMPT = re.compile(
    r"(?i)^the (?:sentence|list of excerpts) (?:(summari[sz]es that)|summari[sz]es|discusses) "
)
_EXCERPTS_SAY = re.compile(r"^(?:The e|E)xcerpts(?= (?:discuss|describe|cover|highlight) )")
_MARKUP = re.compile(r"\*\*|__|^\s*(?:#+|[-*•]|\d+[.)])\s+", re.MULTILINE)
# The model has read only a sample, so it can't know how many say a thing.
_COUNT = re.compile(
    r"(?i)\b(?:most|all|half|majority|minority|two|three|four|five|six|seven|eight|nine|ten|\d+%?)"
    r"(?: of)?(?: the| these)? (?:texts|documents|messages|users|customers|people|reviews|reviewers"
    r"|tickets|requests|questions|articles|reports|meetings|respondents)\b"
)


def question_prompt(instruction: str) -> str:
    return _QUESTION.format(" ".join(instruction.split()))


def question_in(answer: str) -> str | None:
    """None if the instruction is about all of the documents."""
    line = _first_line(answer)
    return line if line.endswith(("?", "？")) else None


def relevance_prompt(excerpt: str, question: str) -> str:
    return f"Text: {excerpt}\n\n{question} Answer in JSON."


def rows_prompt(texts: Sequence[str], instruction: str | None) -> str:
    """For a sentence on short texts."""
    return _filled(_ROWS, texts, instruction)


def excerpts_prompt(excerpts: Sequence[str], instruction: str | None) -> str:
    """For a sentence on long documents."""
    return _filled(_EXCERPTS, excerpts, instruction)


def name_prompt(texts: Sequence[str], instruction: str | None) -> str:
    return _filled(_NAME, texts, instruction)


def broad_name_prompt(texts: Sequence[str], instruction: str | None) -> str:
    """Long documents differ more, and the model would name them after the first."""
    advice = " If its texts are on different subjects, give the broad category that fits them all."
    return _filled(_NAME, texts, instruction, advice)


def overview_prompt(themes: Sequence[str], instruction: str | None) -> str:
    """Each theme is its name, and then a sentence in brackets."""
    return _filled(_OVERVIEW, themes, instruction)


def name_in(answer: str, is_cut_off: bool) -> str | None:
    """Its topic, or else its first line. None if that is unfinished, long, or holds a count."""
    if found := _NAME_IN_JSON.search(answer):
        answer, is_cut_off = json.loads(found[1], strict=False), False
    elif "{" in answer:
        return None
    line = _first_line(answer)
    if line.endswith(":") or (is_cut_off and "\n" not in answer.lstrip()):
        return None
    name = line.strip(" \t\"'“”*.:。")
    is_short = len(name.split()) <= _NAME_WORDS and len(name) <= _NAME_CHARACTERS
    if not (is_short and any(map(str.isalpha, name))) or states_count(name):
        return None
    return name[0].upper() + name[1:]


def sentence_in(answer: str) -> str | None:
    """Its first that states something."""
    lines = _MARKUP.sub("", answer.replace("\0", "")).splitlines()
    plain = "\n\n".join(_LABEL.sub("", line) for line in lines).strip()
    found = (each.on_one_line for each in passages(plain, language_of(plain))) if plain else ()
    stating = (text for text in found if len(WORD.findall(text)) > 2 and text[-1] not in ":：")
    sentence = next(stating, None)
    if sentence and (opening := _OF_THE_PROMPT.match(sentence)):
        rest = sentence[opening.end() :]
        return rest[:1].upper() + rest[1:] if opening[1] else f"The texts cover {rest}"
    return sentence and _EXCERPTS_SAY.sub("The texts", sentence)


def states_count(sentence: str, evidence: str = "") -> bool:
    return any(found[0].lower() not in evidence.lower() for found in _COUNT.finditer(sentence))


def _filled(template: str, texts: Sequence[str], instruction: str | None, advice: str = "") -> str:
    language = language_of("\n".join(texts))
    foreign = f" Write in {language.name}." if language and language != ENGLISH else ""
    aim = f" The reader wants to know: {' '.join(instruction.split())}" if instruction else ""
    listed = "\n".join(f"- {each}" for each in texts)
    return template.format(f"Now do only this list.{advice}{foreign}{aim}\n\n", listed)


def _first_line(answer: str) -> str:
    plain = _LABEL.sub("", _MARKUP.sub("", answer.replace("\0", "")).strip())
    return plain.partition("\n")[0].strip()
