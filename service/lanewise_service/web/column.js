// One target: its picker, its decisions and its artifacts.

import * as api from "./api.js";
import { Artifacts } from "./artifacts.js";
import { entry, story, toneOf } from "./decisions.js";
import { fill, html, prose } from "./dom.js";

// The artifacts in which evidence is found.
const LISTINGS = ["asm", "ptx"];
// Their tabs come next.
const PRINTOUTS = ["passes", "schedule"];
const WITH_DRAWINGS = ["send-hint", "vectorize", "vector-access"];

export class Column {
  #picker = html("select", { class: "target" });
  #status = html("span", { class: "status", role: "status" });
  #list = html("div", { class: "decisions", role: "group", "aria-label": "Decisions", onkeydown: (event) => this.#press(event) });
  #artifacts = new Artifacts();
  #signature = [];
  #turn = 0;
  #wanted; // the id of the decision that the person picked, or null if they closed it
  decisions = [];
  faults = [];
  picked = null;
  hasFailed = false;

  /** `onTarget` follows the picker, `onChange` anything new to mark, and `onReveal` a decision that the person picks. */
  constructor(letter, { onTarget, onChange, onReveal }) {
    Object.assign(this, { letter, onChange, onReveal });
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

  /** The kernel has changed, so a compile that is under way is of no more use. */
  expire() {
    this.#turn++;
    this.element.ariaBusy = true;
    this.#artifacts.expire();
  }

  /** `maker` lists the artifact kinds. Only the newest of several compiles under way is shown. */
  async compile(fields, maker) {
    this.expire();
    const turn = this.#turn;
    const all = maker?.artifact_kinds ?? [];
    const offered = (kinds) => kinds.filter((kind) => all.includes(kind));
    const first = [...offered(LISTINGS), ...(maker?.default_artifacts ?? [])].slice(0, 1);
    const request = { ...fields, target: this.target };
    const started = performance.now();
    this.#status.textContent = "Compiling…";
    try {
      const answer = await api.compile({ ...request, emit: first.length ? first : null });
      if (turn !== this.#turn) return;
      const time = answer.cached ? "cached" : `${Math.round(performance.now() - started)} ms`;
      this.#status.textContent = [answer.kernel, answer.target !== request.target && answer.target, time].filter(Boolean).join(" · ");
      const kinds = [...first, ...offered(PRINTOUTS), ...all, ...answer.artifacts.map((each) => each.kind)];
      await this.#show(request, answer, [...new Set(kinds)]);
    } catch (problem) {
      if (turn === this.#turn) this.fail(problem);
    }
    if (turn === this.#turn) this.element.ariaBusy = false;
  }

  fail({ message, diagnostics = [] }) {
    this.#turn++;
    [this.decisions, this.faults] = [[], diagnostics.map((each) => ({ ...each, severity: "error" }))];
    [this.hasFailed, this.element.ariaBusy] = [true, false];
    this.#status.textContent = "Not compiled";
    const text = diagnostics.length ? `Line ${diagnostics[0].line}: ${diagnostics[0].message}` : message;
    fill(this.#list, html("p", { class: "empty error", role: diagnostics.length ? null : "alert" }, prose(text)));
    this.#artifacts.clear();
    this.onChange();
  }

  /** Opens a decision, or with null closes the open one. */
  pick(decision) {
    this.#wanted = decision?.id ?? null;
    this.#expand(decision)?.scrollIntoView({ block: "nearest" });
    if (decision) this.onReveal(decision);
    this.#artifacts.highlight(decision?.positions ?? []);
  }

  /** Returns the decision's item. */
  #expand(decision) {
    this.picked = decision;
    this.#list.querySelector(".story")?.remove();
    this.decisions.forEach((each, at) => (this.#list.children[at].firstChild.ariaExpanded = each === decision));
    const item = this.#list.children[this.decisions.indexOf(decision)];
    item?.append(story(decision, this.#signature));
    this.onChange();
    return item;
  }

  /** The open decision, its details, the list's place and the focus all stay as they were. */
  #show(request, answer, kinds) {
    const [list, before, focused] = [this.#list, this.picked?.id, document.activeElement];
    const focusedId = list.contains(focused) && focused.closest(".decision")?.dataset.id;
    const { scrollTop } = list;
    const hadDetails = Boolean(list.querySelector("details[open]"));
    this.decisions = answer.decisions.toSorted((a, b) => a.line - b.line);
    this.faults = answer.warnings.map((each) => ({ ...each, severity: "warning" }));
    [this.#signature, this.hasFailed] = [answer.signature, false];
    const entries = this.decisions.map((decision) => entry(decision, () => this.pick(decision === this.picked ? null : decision)));
    fill(list, entries.length ? entries : html("p", { class: "empty" }, "There was nothing to decide."));
    const kept = this.decisions.find(({ id }) => id === (this.#wanted ?? before));
    const item = this.#expand(this.#wanted === null ? null : (kept ?? this.#mostTelling()));
    const shown = this.#artifacts.show(request, answer, kinds, this.picked?.positions ?? []);
    if (item) item.querySelector("details").open = hadDetails;
    list.scrollTop = scrollTop;
    if (item && (this.picked.id !== before || scrollTop === 0)) this.#scrollTo(item);
    const heir = focusedId && (entries.find(({ dataset }) => dataset.id === focusedId) ?? item ?? entries[0]);
    if (heir) (heir.querySelector(focused.localName) ?? heir.firstChild).focus({ preventScroll: true });
    return shown;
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
