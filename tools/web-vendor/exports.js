// What the page takes from libraries. Only this ends up in vendor.js.

export { defaultKeymap, history, historyKeymap, indentLess, indentMore, invertedEffects, isolateHistory, undo } from "@codemirror/commands";
export { HighlightStyle, StreamLanguage, bracketMatching, indentService, indentUnit, syntaxHighlighting } from "@codemirror/language";
export { searchKeymap } from "@codemirror/search";
export { Compartment, EditorState, RangeSet, StateEffect, StateField } from "@codemirror/state";
export { Decoration, EditorView, GutterMarker, WidgetType, drawSelection, gutterLineClass, keymap, lineNumbers } from "@codemirror/view";
export { tags } from "@lezer/highlight";
export { diffArrays } from "diff";
