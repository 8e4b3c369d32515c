// The pieces that views are made of.

import { isAimed } from "./aim.js";
import { h } from "./dom.js";

const TONES = {
  good: ["succeeded", "completed", "ready"],
  busy: ["running", "in_progress", "validating", "loading"],
  warn: ["paused", "cancelling", "draining", "waiting", "expired"],
  bad: ["failed", "failing", "no worker"],
};
const TOAST_MS = 8000;
let toastTimer;

export const refreshNow = () => dispatchEvent(new Event("solq-refresh"));

const toneOf = (status) => Object.keys(TONES).find((name) => TONES[name].includes(status));

export const badge = (status, tone = toneOf(status) ?? "plain") =>
  h(`span.badge.${tone}`, status.replace("_", " "));

/** The API's messages put commands in backticks. */
export const withCode = (message) =>
  message.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

export const notice = (tone, message) => h(`p.notice.${tone}`, withCode(message));
export const empty = (...content) => h("p.empty", content);
export const heading = (title, ...beside) => h("div.heading", h("h1", title), beside);
export const card = (title, ...content) => h("section.card", title && h("h2", title), content);
export const facts = (entries) =>
  h(
    "dl.facts",
    Object.entries(entries).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

/** `shares` is by tone, each from 0 to 1. */
export function meter(label, shares) {
  let used = 0;
  const parts = Object.entries(shares).map(([tone, share]) => {
    const part = h(`rect.${tone}`, {
      x: `${used * 100}%`,
      width: `${share * 100}%`,
      height: "100%",
    });
    used += share;
    return part;
  });
  return h(
    "svg.meter",
    { role: "progressbar", "aria-label": label, "aria-valuenow": Math.floor(used * 100) },
    parts,
  );
}

/** A column is `[title, cell(row), class]`. On a phone, each row becomes a block. */
export function table(columns, rows) {
  const cells = (row) =>
    columns.map(([title, cell, kind]) => h("td", { class: kind, "data-title": title }, cell(row)));
  return h(
    "table.records",
    h(
      "thead",
      h(
        "tr",
        columns.map(([title, , kind]) => h("th", { class: kind, scope: "col" }, title)),
      ),
    ),
    h(
      "tbody",
      rows.map((row) => h("tr", { "data-key": row.id }, cells(row))),
    ),
  );
}

/** `options` maps values to labels. */
export function choices(label, options, chosen, choose) {
  const button = ([value, text]) =>
    h("button", { "aria-pressed": String(value === chosen), onclick: () => choose(value) }, text);
  return h(
    "div.choices",
    { role: "group", "aria-label": label },
    Object.entries(options).map(button),
  );
}

export function pager(labels, back, forward) {
  const button = (label, onclick) =>
    h("button", { disabled: !onclick, onclick: onclick || null }, label);
  return (
    Boolean(back || forward) &&
    h("div.actions.pager", button(labels[0], back), button(labels[1], forward))
  );
}

/**
 * A button that acts on a job or batch, shows why that failed, and has the page redrawn after it.
 * A redraw keeps the button, and so the focus, only where `key` stays the same.
 */
export function action(subject, label, perform, { kind = "plain", key = label } = {}) {
  const onclick = async (event) => {
    if (!isAimed(event)) return toast("The list moved under your press, so nothing was done.");
    try {
      await perform();
    } catch (error) {
      toast(error.message);
    }
    refreshNow();
  };
  const id = `${subject.id} ${key}`;
  return h(`button.${kind}`, { type: "button", "data-action": id, "data-key": id, onclick }, label);
}

export function toast(message) {
  const element = document.getElementById("toast");
  element.replaceChildren(...withCode(message));
  element.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.hidden = true), TOAST_MS);
}

export function confirmed(question, consequence, agree) {
  for (const [id, text] of Object.entries({ question, consequence, agree })) {
    document.getElementById(id).textContent = text;
  }
  const dialog = document.getElementById("confirm-dialog");
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(Boolean(dialog.returnValue))));
}
