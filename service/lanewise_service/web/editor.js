// The editor: a textarea for typing, over rows that show colours, decisions and faults.

import { chipText, toneOf } from "./decisions.js";
import { byId, fill, html, prose } from "./dom.js";
import { coloured, spanOf } from "./syntax.js";

const INDENT = "    ";

export class Editor {
  #area = byId("source");
  #rows = byId("lines");
  #drawn = [];
  #marks = [];
  #faults = [];
  #capturesTab = false;
  language = "lanewise";

  constructor(onEdit) {
    this.#area.addEventListener("input", () => {
      this.#capturesTab = true;
      if (this.#lines.length !== this.#drawn.length) this.#marks = this.#faults = []; // their lines have moved
      this.#draw();
      onEdit();
    });
    // Someone who is only tabbing through the page passes straight through.
    this.#area.addEventListener("pointerdown", () => (this.#capturesTab = true));
    this.#area.addEventListener("blur", () => (this.#capturesTab = false));
    this.#area.addEventListener("keydown", (event) => this.#press(event));
    // The frame around the textarea does the scrolling, so that the rows move with it.
    this.#area.addEventListener("scroll", () => this.#area.scrollTo(0, 0));
  }

  get text() {
    return this.#area.value;
  }

  set text(text) {
    this.#area.value = text;
    this.annotate([], []);
  }

  get #lines() {
    return this.text.split("\n");
  }

  /** A mark is {decision, letter, picked, pick}; a fault is a diagnostic with a `severity`. */
  annotate(marks, faults) {
    [this.#marks, this.#faults] = [marks, faults];
    this.#draw();
    const item = (fault) => {
      const place = html("b", {}, `${fault.line}:${fault.column} ${fault.severity}`);
      const go = html("button", { type: "button", onclick: () => this.#goTo(fault) }, place, prose(fault.message));
      return html("li", { class: fault.severity }, go);
    };
    fill(byId("diagnostics"), faults.map(item));
  }

  #goTo({ line, column }) {
    const lines = this.#lines;
    const before = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    const [start, end] = spanOf(lines[line - 1] ?? "", column);
    this.#area.focus();
    this.#area.setSelectionRange(before + start, before + end);
    this.#rows.children[line - 1]?.scrollIntoView({ block: "nearest" });
  }

  #draw() {
    const lines = this.#lines;
    const onto = (line) => Math.min(Math.max(line, 1), lines.length) - 1;
    const marks = Map.groupBy(this.#marks, (mark) => onto(mark.decision.line));
    const faults = Map.groupBy(this.#faults, (fault) => onto(fault.line));
    // A plain row is kept while its text is the same, so typing stays quick in a long kernel.
    this.#drawn = lines.map((text, at) => {
      const plain = marks.has(at) || faults.has(at) ? null : `${this.language} ${text}`;
      if (plain === null || plain !== this.#drawn[at]) {
        const row = this.#row(text, at + 1, marks.get(at) ?? [], faults.get(at) ?? []);
        if (at < this.#drawn.length) this.#rows.children[at].replaceWith(row);
        else this.#rows.append(row);
      }
      return plain;
    });
    while (this.#rows.childElementCount > lines.length) this.#rows.lastChild.remove();
  }

  #row(text, number, marks, faults) {
    const tones = [...faults.map((fault) => fault.severity), ...marks.map((mark) => toneOf(mark.decision))];
    const tone = ["error", "warning", "missed", "applied"].find((each) => tones.includes(each)) ?? "";
    return html(
      "div",
      { class: marks.some((mark) => mark.picked) ? "row picked" : "row", "data-line": number },
      html("span", { class: `number ${tone}`, "aria-hidden": true }, number),
      html("span", { class: "code", "aria-hidden": true }, coloured(text, this.language, faults)),
      marks.map(chip),
    );
  }

  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const { selectionStart: start, selectionEnd: end } = this.#area;
    const lineStart = this.text.slice(0, start).lastIndexOf("\n") + 1;
    if (event.key === "Escape") this.#capturesTab = false;
    if (event.key === "Enter") {
      const before = this.text.slice(lineStart, start);
      this.#insert(`\n${before.match(/^[ \t]*/)[0]}${/[:{]\s*$/.test(before) ? INDENT : ""}`);
    } else if (event.key === "Tab" && this.#capturesTab) {
      if (start === end && !event.shiftKey) this.#insert(INDENT);
      else this.#shift(lineStart, end, event.shiftKey);
    } else return;
    event.preventDefault();
  }

  #shift(start, end, outward) {
    const stop = `${this.text}\n`.indexOf("\n", Math.max(end - 1, start));
    const block = this.text.slice(start, stop);
    const shifted = outward ? block.replace(/^(?: {1,4}|\t)/gm, "") : block.replace(/^(?=.)/gm, INDENT);
    this.#area.setSelectionRange(start, stop);
    this.#insert(shifted);
    this.#area.setSelectionRange(start, start + shifted.length);
  }

  /** The only way to edit a textarea that keeps its undo history. */
  #insert(text) {
    document.execCommand("insertText", false, text);
  }
}

/** The list of decisions is the way in by keyboard, so chips are no tab stops. */
function chip({ decision, letter, picked, pick }) {
  const classes = `chip ${toneOf(decision)}${picked ? " picked" : ""}`;
  const attributes = { type: "button", class: classes, tabindex: -1, title: decision.reason, onclick: pick };
  return html("button", attributes, letter && html("b", {}, letter), chipText(decision));
}
