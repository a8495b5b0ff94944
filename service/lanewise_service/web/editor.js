// The editor: CodeMirror, and the list of errors under it.

import { annotate, annotations, lineOf, rangeOf } from "./annotations.js";
import { byId, fill, html, prose } from "./dom.js";
import { syntaxOf } from "./syntax.js";
import * as cm from "./vendor.js";

const INDENT = "    ";

// One draft takes another's place. It is a step of the undo history, as an edit is.
const swap = cm.StateEffect.define();
const swapsBack = cm.invertedEffects.of(({ effects }) =>
  effects.filter((effect) => effect.is(swap)).map(({ value }) => swap.of({ from: value.to, to: value.from })),
);

function indent(view) {
  if (!view.state.selection.main.empty) return cm.indentMore(view);
  view.dispatch(view.state.replaceSelection(INDENT), { scrollIntoView: true, userEvent: "input" });
  return true;
}

function replacesAll(changes) {
  let kept = 0;
  changes.iterGaps((from, to, length) => (kept += length));
  return kept === 0;
}

export class Editor {
  #view;
  #syntax = new cm.Compartment();
  #language = null;
  // Someone who is only tabbing through the page passes straight through.
  #capturesTab = false;

  /**
   * `onSwap` gets the draft that `swap`, an undo or a redo has brought in. `onEdit` follows any other change, and is told
   * whether that replaced all of the text.
   */
  constructor(text, { onEdit, onSwap }) {
    const capture = (captures) => () => void (this.#capturesTab = captures);
    const captured = (command) => (view) => this.#capturesTab && (command(view) || true);
    const changed = ({ transactions, docChanged, changes, view }) => {
      const swapped = transactions.flatMap(({ effects }) => effects).findLast((effect) => effect.is(swap));
      if (swapped) onSwap(swapped.value.to);
      else if (docChanged) onEdit(replacesAll(changes));
      if (docChanged && view.hasFocus) this.#capturesTab = true;
    };
    const extensions = [
      cm.EditorView.cspNonce.of(document.querySelector("link[nonce]").nonce),
      cm.EditorView.contentAttributes.of({ "aria-label": "Kernel source", "aria-describedby": "keys" }),
      cm.EditorView.domEventObservers({ pointerdown: capture(true), blur: capture(false) }),
      cm.EditorView.updateListener.of(changed),
      cm.keymap.of([
        { key: "Mod-Enter", run: () => true }, // the page compiles
        { key: "Escape", run: capture(false) },
        { key: "Tab", run: captured(indent), shift: captured(cm.indentLess) },
        ...cm.defaultKeymap,
        ...cm.historyKeymap,
        ...cm.searchKeymap,
      ]),
      cm.history({ minDepth: 10_000 }),
      swapsBack,
      cm.indentUnit.of(INDENT),
      cm.lineNumbers(),
      cm.drawSelection(),
      cm.bracketMatching(),
      annotations,
      this.#syntax.of([]),
    ];
    this.#view = new cm.EditorView({ doc: text, extensions, parent: byId("editor") });
  }

  get text() {
    return this.#view.state.doc.toString();
  }

  set language(language) {
    if (language === this.#language) return;
    this.#language = language;
    this.#view.dispatch({ effects: this.#syntax.reconfigure(syntaxOf(language)) });
  }

  /** Shows the draft `to`, so that an undo brings back `from`. */
  swap(from, to) {
    this.#view.dispatch({
      changes: { from: 0, to: this.#view.state.doc.length, insert: to.fields.source },
      selection: { anchor: 0 },
      effects: swap.of({ from, to }),
      annotations: cm.isolateHistory.of("full"),
    });
    this.#view.scrollDOM.scrollTo(0, 0);
  }

  undo() {
    cm.undo(this.#view);
  }

  annotate(marks, faults) {
    this.#view.dispatch({ effects: annotate.of({ marks, faults }) });
    const item = (fault) => {
      const place = html("b", {}, `${fault.line}:${fault.column} ${fault.severity}`);
      const go = html("button", { type: "button", onclick: () => this.#select(fault) }, place, prose(fault.message));
      return html("li", { class: fault.severity }, go);
    };
    fill(byId("diagnostics"), faults.map(item));
  }

  /** Scrolls the editor alone, and leaves the caret: on a narrow screen the page must stay on the decision. */
  reveal(line) {
    const { scrollDOM: frame, state, documentPadding } = this.#view;
    const block = this.#view.lineBlockAt(lineOf(state.doc, line).from);
    const top = block.top + documentPadding.top;
    const isInView = top >= frame.scrollTop && top + block.height <= frame.scrollTop + frame.clientHeight;
    if (!isInView) frame.scrollTop = top - (frame.clientHeight - block.height) / 2;
  }

  #select(fault) {
    const [anchor, head] = rangeOf(this.#view.state.doc, fault);
    this.#view.dispatch({ selection: { anchor, head }, scrollIntoView: true });
    this.#view.focus();
  }
}
