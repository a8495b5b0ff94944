// A compile's artifacts in tabs, with a decision's instructions highlighted.

import * as api from "./api.js";
import { fill, html } from "./dom.js";

const MOST_LINES = 50_000;
const squeezed = (text) => text.replace(/\s+/g, "");

/** The lines that hold the evidence. Another loop may have the same instruction, so this takes the tightest group. */
export function linesOf(evidence, lines) {
  const sought = [...new Set(evidence.map(squeezed))];
  const latest = new Map();
  let best = [];
  lines.map(squeezed).forEach((line, at) => {
    // An instruction may have a comment after it, but not more operands.
    const found = sought.find((each) => line.startsWith(each) && !/^[\w,]/.test(line.slice(each.length)));
    if (found === undefined) return;
    latest.set(found, at);
    const group = [...latest.values()].sort((a, b) => a - b);
    if (group.length > best.length || at - group[0] < best.at(-1) - best[0]) best = group;
  });
  return best;
}

export class Artifacts {
  #tabs = html("div", { role: "tablist", "aria-label": "Artifacts", onkeydown: (event) => this.#press(event) });
  #panel = html("div", { role: "tabpanel", tabindex: 0 });
  #download = html("button", { type: "button", class: "download", onclick: () => this.#save() }, "Download");
  element = html("div", { class: "artifacts", hidden: "" }, html("div", { class: "strip" }, this.#tabs, this.#download), this.#panel);
  #request = null;
  #made = [];
  #loaded = new Map();
  #kinds = [];
  #kind = null;
  #evidence = [];
  #turn = 0;
  #shown = null;

  clear() {
    this.#turn++;
    this.element.hidden = true;
  }

  /** `kinds` that the answer lacks are compiled when their tab is opened. */
  show(request, answer, kinds) {
    [this.#request, this.#made, this.#kinds, this.#loaded] = [request, answer.artifacts, kinds, new Map()];
    const tab = (kind) => html("button", { type: "button", role: "tab", onclick: () => this.#open(kind) }, kind);
    fill(this.#tabs, kinds.map(tab));
    this.element.hidden = false;
    this.#evidence = [];
    return this.#open(kinds.includes(this.#kind) ? this.#kind : kinds[0]);
  }

  /** Opens the artifact that holds most of these instructions, which is the open one if that does. */
  async highlight(evidence) {
    const turn = ++this.#turn;
    this.#evidence = evidence;
    let [best, most] = [this.#kind, 0];
    for (const kind of new Set([this.#kind, ...this.#made.map((artifact) => artifact.kind)])) {
      if (most >= new Set(evidence).size) break;
      const count = linesOf(evidence, (await this.#load(kind).catch(() => ({}))).lines ?? []).length;
      if (count > most) [best, most] = [kind, count];
    }
    if (turn === this.#turn) await this.#open(best);
  }

  #load(kind) {
    if (!this.#loaded.has(kind)) this.#loaded.set(kind, fetched(kind, this.#made, this.#request));
    return this.#loaded.get(kind);
  }

  async #open(kind) {
    const turn = ++this.#turn;
    const moved = kind !== this.#kind;
    this.#kind = this.#panel.ariaLabel = kind;
    for (const tab of this.#tabs.children) {
      tab.ariaSelected = tab.textContent === kind;
      tab.tabIndex = tab.textContent === kind ? 0 : -1;
    }
    this.#download.disabled = true;
    const loaded = await this.#load(kind).catch((error) => ({ error }));
    if (turn !== this.#turn) return;
    if (loaded.error) {
      this.#loaded.delete(kind);
      fill(this.#panel, html("p", { class: "empty error" }, loaded.error.message));
      return;
    }
    this.#shown = loaded;
    this.#download.disabled = false;
    this.#download.ariaLabel = this.#download.title = `Download ${loaded.artifact.name}`;
    fill(this.#panel, loaded.lines ? listing(loaded.lines, linesOf(this.#evidence, loaded.lines)) : summary(loaded.artifact));
    const first = this.#panel.querySelector("mark");
    if (first || moved) this.#panel.scrollTo(0, first ? first.offsetTop - 40 : 0);
  }

  #press(event) {
    const at = this.#kinds.indexOf(this.#kind);
    const count = this.#kinds.length;
    const next = { ArrowRight: (at + 1) % count, ArrowLeft: (at + count - 1) % count, Home: 0, End: count - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    this.#tabs.children[next].focus();
    this.#open(this.#kinds[next]);
  }

  /** From memory, since a plain link could not carry the API key. */
  #save() {
    const href = URL.createObjectURL(this.#shown.blob);
    html("a", { href, download: this.#shown.artifact.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
}

async function fetched(kind, made, request) {
  const artifact = made.find((each) => each.kind === kind) ?? (await api.compile({ ...request, emit: [kind] })).artifacts[0];
  if (!artifact) throw new Error(`The service could not make ${kind}; see the warnings.`);
  const blob = await api.content(artifact);
  const text = await blob.text();
  return { artifact, blob, lines: text.includes("\0") ? null : text.split("\n") };
}

/** Runs of plain lines are single nodes, so that a long listing stays light. */
function listing(lines, marked) {
  const run = (from, to) => to > from && html("span", {}, `${lines.slice(from, to).join("\n")}\n`);
  const parts = marked.map((line, at) => [run(at ? marked[at - 1] + 1 : 0, line), html("mark", {}, lines[line])]);
  const from = (marked.at(-1) ?? -1) + 1;
  const rest = lines.length - Math.max(from, MOST_LINES);
  const more = rest > 0 && html("span", { class: "muted" }, `${rest} more lines are in the download`);
  return html("pre", { class: "listing" }, parts, run(from, Math.min(lines.length, MOST_LINES)), more);
}

function summary({ name, size, sha256 }) {
  const digest = html("code", {}, `sha256 ${sha256}`);
  return html("p", { class: "empty" }, html("b", {}, name), ` is binary: ${size.toLocaleString("en")} bytes.`, html("br"), digest);
}
