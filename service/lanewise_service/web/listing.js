// An artifact's text as elements.

import { html } from "./dom.js";

const MOST_LINES = 50_000;

/** `runs` are {lines, tag}. Each is a single node, so that a long listing stays light. */
export function listing(runs) {
  let room = MOST_LINES;
  const parts = runs.map(({ lines, tag = "span" }) => {
    // What is marked is shown even past the limit.
    const shown = tag === "mark" ? lines : lines.slice(0, Math.max(room, 0));
    room -= shown.length;
    const rest = lines.length - shown.length;
    return [
      shown.length > 0 && html(tag, {}, `${shown.join("\n")}\n`),
      rest > 0 && html("span", { class: "muted" }, `${rest} more lines are in the download`),
    ];
  });
  return html("pre", { class: "listing" }, parts);
}

/** `numbers` count from 1. */
export function marked(lines, numbers) {
  const sorted = [...new Set(numbers)].sort((a, b) => a - b);
  const runs = sorted.flatMap((number, at) => [
    { lines: lines.slice(sorted[at - 1] ?? 0, number - 1) },
    { lines: lines.slice(number - 1, number), tag: "mark" },
  ]);
  return listing([...runs, { lines: lines.slice(sorted.at(-1) ?? 0) }]);
}

export function summary({ name, size, sha256 }) {
  const digest = html("code", {}, `sha256 ${sha256}`);
  return html("p", { class: "empty" }, html("b", {}, name), ` is binary: ${size.toLocaleString("en")} bytes.`, html("br"), digest);
}
