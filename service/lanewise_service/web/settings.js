// The controls beside the source: Language, Math, Entry and Options.

import { byId, fill, html } from "./dom.js";
import { SETTINGS } from "./drafts.js";

const MATH_IN_OPTIONS = /("math"\s*:\s*)(?:"[^"]*"|null)/g;

/** Null if the text is no JSON object. */
export function optionsOf(text) {
  try {
    const options = JSON.parse(text.trim() || "{}");
    return Object.getPrototypeOf(options) === Object.prototype ? options : null;
  } catch {
    return null;
  }
}

export const read = () => Object.fromEntries(Object.keys(SETTINGS).map((name) => [name, byId(name).value]));

/** A language that this service lacks stays in the list, and its compile says what is wrong. */
export function offer(languages, language) {
  const names = new Set([...languages.map((each) => each.name), language]);
  fill(byId("language"), [...names].map((name) => html("option", {}, name)));
  byId("language").value = language;
}

export function write(fields, languages) {
  offer(languages, fields.language);
  for (const name of Object.keys(SETTINGS)) byId(name).value = fields[name];
  mathFromOptions();
}

// Options may name `math` too. Whichever of the two is changed, the other follows.
function mathFromOptions() {
  const options = optionsOf(byId("options").value);
  if (options && "math" in options) byId("math").value = options.math ?? SETTINGS.math;
  else byId("math").value ||= SETTINGS.math;
}

function mathToOptions() {
  const field = byId("options");
  field.value = field.value.replace(MATH_IN_OPTIONS, `$1"${byId("math").value}"`);
}

export function watch({ onType, onPick }) {
  byId("options").addEventListener("input", mathFromOptions);
  byId("math").addEventListener("change", mathToOptions);
  for (const name of ["entry", "options"]) byId(name).addEventListener("input", onType);
  for (const name of ["language", "math"]) byId(name).addEventListener("change", onPick);
}
