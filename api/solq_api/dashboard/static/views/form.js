// What the two forms share.

import { get } from "../api.js";
import { h, paint } from "../dom.js";
import { notice } from "../parts.js";

export const field = (label, tag, attributes) => h("label", label, h(tag, attributes));

/** Returns the field, and the function that fills in the models once. */
export function modelField() {
  const select = h("select", { name: "model" });
  const fill = async () => {
    if (select.length) return;
    paint(
      select,
      (await get("v1/models")).data.map(({ id }) => h("option", { value: id }, id)),
    );
  };
  return [h("label.grow", "Model", select), fill];
}

/** Submits once at a time, and shows a refusal under the fields, which keep their values. */
export function form(submit, ...content) {
  const problem = h("div", { role: "alert" });
  const element = h("form.card", content, problem);
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    paint(problem);
    try {
      await submit([...new FormData(element)].filter(([, value]) => value !== ""));
    } catch (error) {
      paint(problem, notice("bad", error.message));
    }
    element.ariaBusy = null;
  });
  return element;
}
