// One target: its picker, its decisions and its artifacts.

import * as api from "./api.js";
import { Artifacts } from "./artifacts.js";
import { entry, story, toneOf } from "./decisions.js";
import { fill, html, prose } from "./dom.js";

// The artifacts in which evidence is found.
const LISTINGS = ["asm", "ptx"];
const WITH_DRAWINGS = ["send-hint", "vectorize", "vector-access"];

export class Column {
  #picker = html("select", { class: "target" });
  #status = html("span", { class: "status", role: "status" });
  #list = html("div", { class: "decisions", role: "group", "aria-label": "Decisions", onkeydown: (event) => this.#press(event) });
  #artifacts = new Artifacts();
  #signature = [];
  #turn = 0;
  decisions = [];
  faults = [];
  picked = null;

  /** `onTarget` is called when the picker changes, and `onChange` when there is something new to mark. */
  constructor(letter, { onTarget, onChange }) {
    Object.assign(this, { letter, onChange });
    this.#picker.ariaLabel = `Target ${letter}`;
    this.#picker.addEventListener("change", onTarget);
    const bar = html("div", { class: "bar" }, html("span", { class: "letter" }, letter), this.#picker, this.#status);
    const attributes = { class: "panel column", "aria-label": `Results ${letter}` };
    this.element = html("section", attributes, bar, this.#list, this.#artifacts.element);
  }

  get target() {
    return this.#picker.value;
  }

  /** A target that this service lacks stays in the list, and its compile says what is wrong. */
  offer(backends, target) {
    const option = (name) => html("option", {}, name);
    const group = ({ name, available, reason, targets }) =>
      html("optgroup", available ? { label: name } : { label: `${name} (unavailable)`, title: reason }, targets.map(option));
    const isKnown = backends.some((backend) => backend.targets.includes(target));
    fill(this.#picker, backends.map(group), !isKnown && option(target));
    this.#picker.value = target;
  }

  /** `maker` lists the artifact kinds. Only the newest of several compiles under way is shown. */
  async compile(fields, maker) {
    const turn = ++this.#turn;
    const all = maker?.artifact_kinds ?? [];
    const first = [...LISTINGS.filter((kind) => all.includes(kind)), ...(maker?.default_artifacts ?? [])];
    const request = { ...fields, target: this.target };
    const started = performance.now();
    this.element.ariaBusy = true;
    this.#status.textContent = "Compiling…";
    try {
      const answer = await api.compile({ ...request, emit: first.length ? first.slice(0, 1) : null });
      if (turn !== this.#turn) return;
      const time = answer.cached ? "cached" : `${Math.round(performance.now() - started)} ms`;
      this.#status.textContent = [answer.kernel, answer.target !== request.target && answer.target, time].filter(Boolean).join(" · ");
      await this.#show(request, answer, [...new Set([...first, ...all, ...answer.artifacts.map((each) => each.kind)])]);
    } catch (problem) {
      if (turn === this.#turn) this.fail(problem);
    }
    if (turn === this.#turn) this.element.ariaBusy = false;
  }

  fail({ message, diagnostics = [] }) {
    this.#turn++;
    [this.decisions, this.faults] = [[], diagnostics.map((each) => ({ ...each, severity: "error" }))];
    this.element.ariaBusy = false;
    this.#status.textContent = "Not compiled";
    const text = diagnostics.length ? `Line ${diagnostics[0].line}: ${diagnostics[0].message}` : message;
    fill(this.#list, html("p", { class: "empty error", role: diagnostics.length ? null : "alert" }, prose(text)));
    this.#artifacts.clear();
    this.onChange();
  }

  /** Opens a decision, or with null closes the open one. */
  pick(decision, { reveal = false } = {}) {
    this.picked = decision;
    this.#list.querySelector(".story")?.remove();
    this.decisions.forEach((each, at) => {
      const item = this.#list.children[at];
      item.firstChild.ariaExpanded = each === decision;
      if (each !== decision) return;
      item.append(story(each, this.#signature));
      if (reveal) item.scrollIntoView({ block: "nearest" });
      else this.#scrollTo(item);
    });
    this.onChange();
    return this.#artifacts.highlight(decision?.evidence ?? []);
  }

  #show(request, answer, kinds) {
    this.decisions = answer.decisions.toSorted((a, b) => a.line - b.line);
    this.faults = answer.warnings.map((each) => ({ ...each, severity: "warning" }));
    this.#signature = answer.signature;
    const toggle = (decision) => () => this.pick(decision === this.picked ? null : decision, { reveal: true });
    const entries = this.decisions.map((decision) => entry(decision, toggle(decision)));
    fill(this.#list, entries.length ? entries : html("p", { class: "empty" }, "There was nothing to decide."));
    this.#artifacts.show(request, answer, kinds);
    return this.pick(this.decisions.find((decision) => decision.id === this.picked?.id) ?? this.#mostTelling());
  }

  /** Scrolls the list alone: on a narrow screen the page must stay where the person is typing. */
  #scrollTo(item) {
    const [list, own] = [this.#list, item].map((element) => element.getBoundingClientRect());
    this.#list.scrollTop += Math.min(own.top - list.top, Math.max(own.bottom - list.bottom, 0));
  }

  #mostTelling() {
    const ofKind = (kind) => this.decisions.find((each) => each.kind === kind && toneOf(each) !== "quiet");
    return WITH_DRAWINGS.map(ofKind).find(Boolean) ?? this.decisions[0] ?? null;
  }

  #press(event) {
    const side = { ArrowDown: "nextSibling", ArrowUp: "previousSibling" }[event.key];
    const next = side && event.target.matches(".decision > button") && event.target.parentNode[side]?.firstChild;
    if (!next) return;
    event.preventDefault();
    next.focus();
    if (next.ariaExpanded !== "true") next.click();
  }
}
