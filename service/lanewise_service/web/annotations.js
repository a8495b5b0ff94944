// What a compile draws in the editor: chips, underlines, and the colours of line numbers. They move with the text.

import { chipText, toneOf } from "./decisions.js";
import { html } from "./dom.js";
import { spanOf } from "./syntax.js";
import { Decoration, EditorView, GutterMarker, RangeSet, StateEffect, StateField, WidgetType, gutterLineClass } from "./vendor.js";

const TONES = ["error", "warning", "missed", "applied"];

export const lineOf = (doc, number) => doc.line(Math.min(Math.max(number, 1), doc.lines));

export function rangeOf(doc, fault) {
  const { from, text } = lineOf(doc, fault.line);
  return spanOf(text, fault.column).map((offset) => from + offset);
}

/** The list of decisions is the way in by keyboard, so chips are no tab stops, and a click leaves the caret alone. */
function chip({ decision, letter, picked, pick }) {
  const classes = `chip ${toneOf(decision)}${picked ? " picked" : ""}`;
  const onmousedown = (event) => event.preventDefault();
  const attributes = { type: "button", class: classes, tabindex: -1, title: decision.reason, onclick: pick, onmousedown };
  return html("button", attributes, letter && html("b", {}, letter), chipText(decision));
}

class Chips extends WidgetType {
  constructor(marks) {
    super();
    this.marks = marks;
  }

  toDOM() {
    return html("span", { class: "chips", "aria-hidden": true }, this.marks.map(chip));
  }
}

class Tone extends GutterMarker {
  constructor(tone) {
    super();
    this.elementClass = tone;
  }
}

function drawn(doc, { marks, faults }) {
  const [decorations, tones] = [[], []];
  const marksAt = Map.groupBy(marks, (mark) => lineOf(doc, mark.decision.line).number);
  const faultsAt = Map.groupBy(faults, (fault) => lineOf(doc, fault.line).number);
  for (const number of new Set([...marksAt.keys(), ...faultsAt.keys()])) {
    const [{ from, to }, own, wrong] = [doc.line(number), marksAt.get(number) ?? [], faultsAt.get(number) ?? []];
    const present = [...wrong.map((fault) => fault.severity), ...own.map((mark) => toneOf(mark.decision))];
    const tone = TONES.find((each) => present.includes(each));
    if (tone) tones.push(new Tone(tone).range(from));
    if (own.length) decorations.push(Decoration.widget({ widget: new Chips(own), side: 1 }).range(to));
    if (own.some((mark) => mark.picked)) decorations.push(Decoration.line({ class: "picked" }).range(from));
  }
  for (const fault of faults) {
    const [from, to] = rangeOf(doc, fault);
    if (to > from) decorations.push(Decoration.mark({ class: `fault ${fault.severity}` }).range(from, to));
  }
  return { decorations: Decoration.set(decorations, true), tones: RangeSet.of(tones, true) };
}

/** Takes {marks, faults}. A mark is {decision, letter, picked, pick}; a fault is a diagnostic with a `severity`. */
export const annotate = StateEffect.define();

export const annotations = StateField.define({
  create: () => ({ decorations: Decoration.none, tones: RangeSet.empty }),
  update({ decorations, tones }, { effects, changes, newDoc }) {
    const given = effects.find((effect) => effect.is(annotate));
    return given ? drawn(newDoc, given.value) : { decorations: decorations.map(changes), tones: tones.map(changes) };
  },
  provide: (field) => [
    EditorView.decorations.from(field, (value) => value.decorations),
    gutterLineClass.from(field, (value) => value.tones),
  ],
});
