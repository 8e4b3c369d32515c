// Each sentence of a summary beside the passages that support it.

import { h } from "./dom.js";
import { number } from "./format.js";

// The service flags a sentence with less support. A test holds the two values together.
export const WEAK_BELOW = 0.78;

const isDoubtful = ({ support }) => support !== null && support < WEAK_BELOW;

/** It starts open for a written summary, and closed for a quoted one, which is its own evidence. */
export function evidenceTable(sentences, style, isToggled, onclick) {
  if (!sentences.length) return null;
  const isOpen = (style === "written") !== isToggled;
  const doubtful = sentences.filter(isDoubtful).sort((a, b) => a.support - b.support);
  const rest = sentences.filter((sentence) => !isDoubtful(sentence));
  return h(
    "div.evidence",
    h(
      "button",
      { type: "button", "aria-expanded": String(isOpen), onclick },
      isOpen ? "Hide evidence" : "Show evidence",
    ),
    isOpen && [...doubtful, ...rest].map(row),
  );
}

function row(sentence) {
  const { text, support, evidence } = sentence;
  const verdict =
    support === null
      ? "Support can't be judged"
      : `${isDoubtful(sentence) ? "Doubtful: support" : "Support"} ${support.toFixed(2)}`;
  return h(
    isDoubtful(sentence) ? "div.doubtful" : "div",
    h("div", h("small.support", verdict), h("p", { dir: "auto" }, text)),
    h("div", evidence.length ? evidence.map(passage) : h("small", "No passage shares its words.")),
  );
}

const passage = ({ start, end, text }) => [
  h("small", `Source, characters ${number(start)} to ${number(end)}`),
  h("blockquote", { dir: "auto" }, text),
];
