// What the forms share.

import { get, newId, post } from "../api.js";
import { h, paint } from "../dom.js";
import { shortModel } from "../format.js";
import { notice, toast, withCode } from "../parts.js";
import { setting } from "../place.js";
import { recall, remember } from "../session.js";
import { controlNamed, inFormTerms } from "../wording.js";
import { isTiming, timingFields, withTiming } from "./timing.js";

const REPEAT_MS = 1000;
const STATUS_NOTES = {
  unloaded: "It loads when it is first needed.",
  loading: "It is loading.",
  unserved: "No worker serves it, so its work would wait.",
};

export const field = (label, tag, attributes) => h("label", label, h(tag, attributes));

export const maxTokensField = () =>
  field("Max tokens", "input", { name: "max_tokens", type: "number", min: 1, placeholder: "auto" });

const options = (pairs) => pairs.map(([value, text]) => h("option", { value }, text));

/** `labels` maps values to labels. */
export const select = (label, attributes, labels) =>
  h("label", label, h("select", attributes, options(Object.entries(labels))));

/**
 * The choice of a model. By default it names none, so the server picks the one for `work()`, which
 * is a value of `default_for`. Gives the field, a line about that model, and their `refresh`.
 */
export function modelChoice(draft, work, service) {
  const [list, note] = [h("select", { name: "model" }), h("p.muted.small.model-note")];
  let models = [];

  function draw(chosen = list.value) {
    const byDefault = models.find((model) => model.default_for?.includes(work()));
    const able = models.filter((model) => embeds(model) === (work() === "embeddings"));
    const names = new Set([...able.map(({ id }) => id), chosen].filter(Boolean));
    const first = ["", byDefault ? `Default: ${shortModel(byDefault.id)}` : "Default"];
    paint(list, options([first, ...[...names].map((name) => [name, name])]));
    if (list.value !== chosen) list.value = chosen;
    const model = chosen ? models.find(({ id }) => id === chosen) : byDefault;
    paint(note, model && withCode(about(model, service.workers)));
  }

  async function refresh() {
    models = (await get("v1/models")).data;
    draw();
  }

  draw(draft.get("model") ?? "");
  return { field: h("label.grow", "Model", list), note, draw: () => draw(), refresh };
}

/** A model's tasks are unknown until its first load. */
const embeds = ({ tasks, default_for: works }) =>
  [...(tasks ?? []), ...(works ?? [])].some((each) => each === "embed" || each === "embeddings");

function about({ id, status, last_error: error }, workers) {
  if (status === "ready") return "";
  const reason = workers.find((worker) => worker.model === id && worker.waiting_for)?.waiting_for;
  const said = reason ? `Waiting for ${reason}` : (error ?? STATUS_NOTES[status] ?? "");
  return `${shortModel(id)} is not loaded yet. ${said}`;
}

/** What a form keeps while the reader is elsewhere. */
export function draftOf(view) {
  const all = () => recall(`draft.${view}`) ?? {};
  return {
    get: (name) => all()[name],
    set: (changes) => remember(`draft.${view}`, { ...all(), ...changes }),
  };
}

/** Tells the form around `element` of a change that no field of it reports. */
export const edited = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));

export const refusal = (error) => notice("bad", inFormTerms(error.message));

/** Puts the focus on the control that a link from a batch's page asked for. */
export const focusAskedFor = (form) => form.elements.namedItem(setting("mend"))?.focus();

/**
 * Calls `submit(values, send)`, and shows a refusal under the fields, which keep their values.
 * What is sent twice runs once: a quick repeat is dropped, and one after a lost answer has the
 * same idempotency key.
 */
export function form(draft, submit, ...content) {
  const problem = h("div", { role: "alert" });
  // Otherwise the browser would restore and suggest what was typed, whoever has the key by then.
  const element = h("form.card", { autocomplete: "off", onkeydown }, content);
  element.append(timingFields(draft), problem);
  const named = [...element.elements].filter(({ name }) => name);
  const values = () => named.map(({ name, value }) => [name, value]);
  const filled = () => values().filter(([, value]) => value !== "");
  for (const control of named) control.value = draft.get(control.name) ?? control.value;

  let [key, sentAt] = [newId(), 0];
  const send = (path, body) => post(path, withTiming(body, filled()), { "idempotency-key": key });
  element.addEventListener("input", () => {
    [key, sentAt] = [newId(), 0];
    draft.set(Object.fromEntries(values()));
  });
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy || Math.abs(Date.now() - sentAt) < REPEAT_MS) return;
    element.ariaBusy = "true";
    paint(problem);
    try {
      await submit(Object.fromEntries(filled().filter((pair) => !isTiming(pair))), send);
      [key, sentAt] = [newId(), Date.now()];
    } catch (error) {
      if (!error.mayPass) key = newId();
      paint(problem, refusal(error));
      if (!element.isConnected) toast(inFormTerms(error.message)); // The reader has gone elsewhere.
      const blamed = error.param ?? controlNamed(error.message);
      element.elements.namedItem(blamed)?.focus({ preventScroll: true });
      keepInView(problem, element);
    }
    element.ariaBusy = null;
  });
  return element;
}

/** Until the reader acts. The model's note may arrive later, and push the notice off the screen. */
function keepInView(notice, form) {
  const reveal = () => notice.scrollIntoView({ block: "nearest" });
  const observer = new ResizeObserver(reveal);
  reveal();
  for (const each of [form, document.body]) observer.observe(each);
  for (const type of ["pointerdown", "keydown", "wheel", "input"]) {
    addEventListener(type, () => observer.disconnect(), { once: true, passive: true });
  }
}

/** Only the form's button and Ctrl+Enter send it. Enter alone often just ends a word. */
function onkeydown(event) {
  if (event.key !== "Enter") return;
  const sends = event.ctrlKey || event.metaKey;
  if (sends || event.target.matches("input:not([type=file]), select")) event.preventDefault();
  if (sends && !event.repeat) event.currentTarget.requestSubmit();
}
