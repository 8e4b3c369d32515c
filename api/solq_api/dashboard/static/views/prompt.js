import { h, paint } from "../dom.js";
import { heading, notice, refreshNow } from "../parts.js";
import { field, form, modelField, select } from "./form.js";
import { followJob } from "./job.js";

const PARSERS = { max_tokens: Number, temperature: Number, reasoning: (value) => value === "on" };

export function promptView({ root, signal }) {
  const answer = h("div");
  const [model, fillModels] = modelField();
  let following = new AbortController();
  let refreshJob = null;
  signal.addEventListener("abort", () => following.abort());

  async function run(fields, send) {
    const body = fields.map(([name, value]) => [name, PARSERS[name]?.(value) ?? value]);
    const job = await send("v1/jobs", Object.fromEntries(body));
    if (signal.aborted) return;
    following.abort();
    following = new AbortController();
    refreshJob = followJob(answer, job.id, following.signal);
    refreshNow();
  }

  const onkeydown = ({ key, ctrlKey, metaKey, repeat, target }) => {
    if (key === "Enter" && (ctrlKey || metaKey) && !repeat) target.form.requestSubmit();
  };
  const placeholder = "Explain in two sentences why the sky is blue.";
  root.append(
    heading("Try a prompt"),
    form(
      run,
      field("Prompt", "textarea", {
        name: "text",
        rows: 5,
        required: true,
        dir: "auto",
        placeholder,
        onkeydown,
      }),
      h(
        "div.fields",
        model,
        field("Max tokens", "input", { name: "max_tokens", type: "number", min: 1, value: 256 }),
        field("Temperature", "input", {
          name: "temperature",
          type: "number",
          min: 0,
          max: 2,
          step: "any",
          value: 0.7,
        }),
        select("Reasoning", { name: "reasoning" }, { "": "Off", on: "On" }),
        h("button.primary", { title: "Ctrl+Enter" }, "Run"),
      ),
    ),
    answer,
  );
  root.querySelector("textarea").focus();

  return async () => {
    await fillModels();
    try {
      await refreshJob?.();
    } catch (error) {
      if (error.status !== 404) throw error;
      paint(answer, notice("bad", error.message)); // The job was deleted; the form stays.
    }
  };
}
