// A compile's artifacts in tabs, with a decision's instructions highlighted.

import * as api from "./api.js";
import { fill, html } from "./dom.js";
import { marked, summary } from "./listing.js";
import { Passes } from "./passes.js";

export class Artifacts {
  #tabs = html("div", { role: "tablist", "aria-label": "Artifacts", onkeydown: (event) => this.#press(event) });
  #panel = html("div", { role: "tabpanel", tabindex: 0 });
  // It is never `disabled`, which would take the focus from it.
  #download = html("button", { type: "button", class: "download", onclick: () => this.#save() }, "Download");
  element = html("div", { class: "artifacts", hidden: "" }, html("div", { class: "strip" }, this.#tabs, this.#download), this.#panel);
  #passes = new Passes();
  #request = null;
  #made = [];
  #loaded = new Map();
  #kinds = [];
  #chosen = null; // by the person; it outlasts a target that lacks it
  #kind = null;
  #positions = [];
  #turn = 0;
  #file = null;
  #isCurrent = false;

  /** The kernel or its settings have changed, so these artifacts are no longer theirs. */
  expire() {
    this.#isCurrent = false;
    this.#offer(null);
  }

  clear() {
    this.#turn++;
    this.element.hidden = true;
  }

  /** `kinds` that the answer lacks are compiled when their tab is opened. The open tab stays open. */
  show(request, answer, kinds, positions) {
    if (kinds.join() !== this.#kinds.join()) {
      const tab = (kind) => html("button", { type: "button", role: "tab", onclick: () => this.#choose(kind) }, kind);
      fill(this.#tabs, kinds.map(tab));
    }
    [this.#request, this.#made, this.#kinds, this.#loaded] = [request, answer.artifacts, kinds, new Map()];
    [this.#positions, this.#isCurrent, this.element.hidden] = [positions, true, false];
    return this.#open(kinds.includes(this.#chosen) ? this.#chosen : kinds[0], { seek: this.#showsMarks() });
  }

  /** Marks these lines, and opens an artifact that holds some, which is the open one if that does. */
  highlight(positions) {
    this.#positions = positions;
    const holders = positions.map(({ artifact }) => artifact).filter((kind) => this.#kinds.includes(kind));
    if (holders.length && !holders.includes(this.#kind)) return this.#choose(holders[0]);
    return this.#open(this.#kind, { seek: true });
  }

  /** Whether the view follows the marks. It does not once the person has scrolled away from them. */
  #showsMarks() {
    const { scrollTop, clientHeight } = this.#panel;
    const offsets = [...this.#panel.querySelectorAll("mark")].map((mark) => mark.offsetTop - scrollTop);
    return scrollTop === 0 || offsets.some((offset) => offset >= 0 && offset < clientHeight);
  }

  #load(kind) {
    const loaded = this.#loaded;
    if (!loaded.has(kind)) {
      const failed = (error) => {
        loaded.delete(kind); // so that the next visit tries again
        return { error };
      };
      loaded.set(kind, fetched(kind, this.#made, this.#request).catch(failed));
    }
    return loaded.get(kind);
  }

  #choose(kind) {
    this.#chosen = kind;
    return this.#open(kind, { seek: true });
  }

  async #open(kind, { seek }) {
    const turn = ++this.#turn;
    this.#kind = kind;
    for (const tab of this.#tabs.children) {
      tab.ariaSelected = tab.textContent === kind;
      tab.tabIndex = tab.textContent === kind ? 0 : -1;
    }
    this.#offer(null);
    this.#panel.ariaBusy = true;
    const withSchedule = kind === "passes" && this.#kinds.includes("schedule");
    const [loaded, schedule] = await Promise.all([this.#load(kind), withSchedule && this.#load("schedule")]);
    if (turn !== this.#turn) return;
    const moved = kind !== this.#panel.ariaLabel;
    [this.#panel.ariaLabel, this.#panel.ariaBusy] = [kind, false];
    this.#draw(kind, loaded, schedule.lines?.join("\n"));
    this.#offer(this.#isCurrent && !loaded.error ? loaded : null);
    const first = (seek || moved) && this.#panel.querySelector("mark");
    if (first || moved) this.#panel.scrollTo(0, first ? first.offsetTop - 40 : 0);
  }

  #draw(kind, { error, artifact, lines }, schedule) {
    if (error) fill(this.#panel, html("p", { class: "empty error" }, error.message));
    else if (!lines) fill(this.#panel, summary(artifact));
    else if (kind === "passes") {
      this.#passes.show(lines, schedule);
      if (!this.#panel.contains(this.#passes.element)) fill(this.#panel, this.#passes.element);
    } else fill(this.#panel, marked(lines, this.#positions.filter((each) => each.artifact === kind).map((each) => each.line)));
  }

  #offer(file) {
    this.#file = file;
    this.#download.ariaDisabled = !file;
    this.#download.ariaLabel = this.#download.title = file ? `Download ${file.artifact.name}` : "Download";
  }

  #press(event) {
    const at = this.#kinds.indexOf(this.#kind);
    const count = this.#kinds.length;
    const next = { ArrowRight: (at + 1) % count, ArrowLeft: (at + count - 1) % count, Home: 0, End: count - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    this.#tabs.children[next].focus();
    this.#choose(this.#kinds[next]);
  }

  /** From memory, since a plain link could not carry the API key. */
  #save() {
    if (!this.#file) return;
    const href = URL.createObjectURL(this.#file.blob);
    html("a", { href, download: this.#file.artifact.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
}

async function fetched(kind, made, request) {
  const artifact = made.find((each) => each.kind === kind) ?? (await api.compile({ ...request, emit: [kind] })).artifacts[0];
  if (!artifact) throw new Error(`The service could not make ${kind}; see the warnings.`);
  const blob = await api.content(artifact);
  const text = await blob.text();
  return { artifact, blob, lines: text.includes("\0") ? null : text.replace(/\n$/, "").split("\n") };
}
