// What the forms share.

import { get, post } from "../api.js";
import { h, paint } from "../dom.js";
import { notice } from "../parts.js";

const REPEAT_MS = 1000;

export const field = (label, tag, attributes) => h("label", label, h(tag, attributes));

/** `options` maps values to labels. */
export const select = (label, attributes, options) =>
  h(
    "label",
    label,
    h(
      "select",
      attributes,
      Object.entries(options).map(([value, text]) => h("option", { value }, text)),
    ),
  );

/** Returns the field, and the function that fills in the models once. */
export function modelField() {
  const models = h("select", { name: "model" });
  const fill = async () => {
    if (models.length) return;
    paint(
      models,
      (await get("v1/models")).data.map(({ id }) => h("option", { value: id }, id)),
    );
  };
  return [h("label.grow", "Model", models), fill];
}

/** Tells the form around `element` of a change that no field of it reports. */
export const edited = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));

// `crypto.randomUUID` is missing from a page that came over plain HTTP.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * Calls `submit(fields, send)`, and shows a refusal under the fields, which keep their values.
 * What is sent twice runs once: a quick repeat is dropped, and one after a lost answer has the
 * same idempotency key.
 */
export function form(submit, ...content) {
  const problem = h("div", { role: "alert" });
  const element = h("form.card", content, problem);
  let [key, sentAt] = [newKey(), 0];
  const send = (path, body) => post(path, body, { "idempotency-key": key });
  element.addEventListener("input", () => ([key, sentAt] = [newKey(), 0]));
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy || Math.abs(Date.now() - sentAt) < REPEAT_MS) return;
    element.ariaBusy = "true";
    paint(problem);
    try {
      const fields = [...new FormData(element)].filter(([, value]) => value !== "");
      await submit(fields, send);
      [key, sentAt] = [newKey(), Date.now()];
    } catch (error) {
      if (!error.mayPass) key = newKey();
      paint(problem, notice("bad", error.message));
    }
    element.ariaBusy = null;
  });
  return element;
}
