// Steps through the artifact `passes`, and shows what each pass changed.

import { fill, html } from "./dom.js";
import { listing } from "./listing.js";
import { diffArrays } from "./vendor.js";

const MOST_EDITS = 2000;

/** Each pass as {name, lines, before}. `before` is the same array as `lines` if it changed nothing. */
function passesOf(lines) {
  const passes = [];
  for (const line of lines) {
    const [, name, unchanged] = line.match(/^# after ([^\s:]+)(: unchanged)?$/) ?? [];
    const before = passes.at(-1)?.lines;
    if (name) passes.push({ name, before, lines: unchanged ? before : [] });
    else before?.push(line);
  }
  return passes;
}

const hasChanged = ({ lines, before }) => lines !== before;

/** Lines that only moved in or out count as kept, since a new loop around a body does not change the body. */
function runsOf({ lines, before = lines }) {
  const comparator = (a, b) => a.trimStart() === b.trimStart();
  const parts = diffArrays(before, lines, { comparator, maxEditLength: MOST_EDITS });
  if (!parts) return [{ lines: before, tag: "del" }, { lines, tag: "ins" }];
  return parts.map(({ value, added, removed }) => ({ lines: value, tag: added ? "ins" : removed ? "del" : "span" }));
}

function stepsOf(text) {
  const spelled = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const item = ({ step, ...fields }) =>
    html("li", {}, html("b", {}, step), Object.entries(fields).map(([name, value]) => ` ${name}=${spelled(value)}`));
  return html("ol", { class: "steps", "aria-label": "The schedule" }, JSON.parse(text).map(item));
}

export class Passes {
  #picker = html("select", { "aria-label": "Pass", onchange: () => this.#go(this.#picker.selectedIndex) });
  #back = html("button", { type: "button", "aria-label": "Previous change", onclick: () => this.#step(-1) }, "←");
  #next = html("button", { type: "button", "aria-label": "Next change", onclick: () => this.#step(1) }, "→");
  #count = html("span", { class: "status", role: "status" });
  #body = html("div", { class: "pass", tabindex: 0 });
  element = html("div", { class: "passes" }, html("div", { class: "bar" }, this.#back, this.#picker, this.#next, this.#count), this.#body);
  #passes = [];
  #name = null;
  #schedule = null;

  /** `schedule` is the text of that artifact, if the target has one. The pass that was open stays open. */
  show(lines, schedule) {
    [this.#passes, this.#schedule] = [passesOf(lines), schedule];
    fill(this.#picker, this.#passes.map((pass) => html("option", {}, hasChanged(pass) ? pass.name : `${pass.name} (no change)`)));
    this.#draw(Math.max(this.#passes.findIndex(({ name }) => name === this.#name), 0));
  }

  /** The nearest pass on one side that changed the IR, or -1. */
  #nearest(side) {
    const isBeyond = (pass, at) => (at - this.#picker.selectedIndex) * side > 0 && hasChanged(pass);
    return side > 0 ? this.#passes.findIndex(isBeyond) : this.#passes.findLastIndex(isBeyond);
  }

  #step(side) {
    if (this.#nearest(side) >= 0) this.#go(this.#nearest(side));
  }

  #go(at) {
    this.#draw(at);
    const first = this.#body.querySelector(".steps, ins, del");
    this.#body.scrollTo(0, first ? first.offsetTop - 40 : 0);
  }

  #draw(at) {
    const pass = this.#passes[at];
    const runs = runsOf(pass);
    const count = (tag) => runs.reduce((sum, run) => sum + (run.tag === tag ? run.lines.length : 0), 0);
    const change = hasChanged(pass) ? `+${count("ins")} −${count("del")} lines` : "no change";
    [this.#picker.selectedIndex, this.#name] = [at, pass.name];
    this.#count.textContent = `${at + 1} of ${this.#passes.length}${pass.before ? ` · ${change}` : ""}`;
    this.#back.ariaDisabled = this.#nearest(-1) < 0;
    this.#next.ariaDisabled = this.#nearest(1) < 0;
    fill(this.#body, pass.name === "schedule" && this.#schedule && stepsOf(this.#schedule), listing(runs));
  }
}
