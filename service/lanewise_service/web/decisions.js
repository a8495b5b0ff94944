// How a decision reads: as a chip on its line, and as an entry of the list.

import { html, prose } from "./dom.js";
import { drawing } from "./drawings.js";

// Missed only because the compiler found something better to do.
const PASSED_OVER = ["lanes-elsewhere", "threads-elsewhere", "other-loop", "few-iterations", "too-small", "invariant"];
const SIGNS = { applied: "✓", missed: "✕", quiet: "–" };

export const toneOf = ({ outcome, code }) => (outcome === "missed" && PASSED_OVER.includes(code) ? "quiet" : outcome);

/** The figure that matters most, if it has one. */
function figure({ kind, outcome, details }) {
  if (details.spill_bytes) return `${details.spill_bytes} B spilled`;
  if (kind === "send-hint") return details.kind;
  if (outcome !== "applied") return null;
  if (kind === "vectorize" && details.width) return `${details.width} lanes`;
  if (kind === "registers" && details.registers) return `${details.registers} registers`;
  return details.width ? `×${details.width}` : null;
}

export function chipText(decision) {
  const { kind, subject, outcome } = decision;
  const amount = figure(decision);
  if (["vector-access", "send-hint"].includes(kind)) return `${subject} ${amount ?? "×1"}`;
  const name = { vectorize: "lanes", parallelize: "threads" }[kind] ?? kind;
  return amount ?? (outcome === "applied" ? name : `no ${name}`);
}

export function entry(decision, toggle) {
  const tone = toneOf(decision);
  const head = html(
    "button",
    { type: "button", "aria-expanded": false, onclick: toggle },
    html("span", { class: "mark", role: "img", "aria-label": decision.outcome }, SIGNS[tone]),
    html("span", { class: "what" }, html("b", {}, decision.kind), " ", html("code", {}, decision.subject)),
    html("span", { class: "badge" }, figure(decision) ?? decision.code),
    html("span", { class: "where" }, `line ${decision.line}`),
  );
  return html("div", { class: `decision ${tone}`, "data-id": decision.id }, head);
}

export function story(decision, signature) {
  const { id, code, reason, fix, evidence, details } = decision;
  const row = ([name, value]) => [html("dt", {}, name), html("dd", {}, spelled(value))];
  return html(
    "div",
    { class: "story" },
    html("p", { class: "reason" }, prose(reason)),
    fix && html("p", { class: "fix" }, html("b", {}, "Fix: "), prose(fix)),
    drawing(decision, signature),
    cost(details),
    evidence.length > 0 && html("pre", { class: "evidence" }, evidence.join("\n")),
    html("details", {}, html("summary", {}, "Details"), html("dl", {}, Object.entries({ id, code, ...details }).map(row))),
  );
}

function cost({ cycles_per_element: cycles, lane_by_lane: scalar = [] }) {
  const operations = scalar.map(({ operation, instruction }) => `${operation} (\`${instruction}\`)`).join(", ");
  const sentences = [cycles > 0 && `Estimated cycles per element: ${cycles}.`, operations && `Done lane by lane: ${operations}.`];
  return sentences.some(Boolean) && html("p", { class: "cost muted" }, prose(sentences.filter(Boolean).join(" ")));
}

function spelled(value) {
  if (typeof value === "string") return value;
  const isListOfRecords = Array.isArray(value) && value.some((item) => typeof item === "object");
  return isListOfRecords ? value.map((item) => JSON.stringify(item)).join("\n") : JSON.stringify(value);
}
