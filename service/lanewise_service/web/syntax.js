// What the editor knows of the languages: their colours, which one a text is in, and how far a fault reaches.

import { HighlightStyle, StreamLanguage, indentService, syntaxHighlighting, tags } from "./vendor.js";

// The first pattern that matches takes the token. One with no name is left plain.
const NUMBER = ["number", /^\d[\w.]*(?:(?<=e)[-+]\d+)?/];
const PYTHON = [
  ["comment", /^#.*/],
  ["keyword", /^(?:def|for|in|while|if|elif|else|return|break|continue|pass|assert|and|or|not|True|False)\b/],
  ["type", /^(?:bool|bf16|[fiu](?:8|16|32|64))\b/],
  NUMBER,
  ["call", /^[\p{L}_][\p{L}\p{N}_]*(?=\()/u],
  [null, /^[\p{L}_][\p{L}\p{N}_]*/u],
];
const IR = [
  ["comment", /^(?:\/\/|;).*/],
  ["call", /^@[\w.$]+/],
  [null, /^[%^#!][\w.$]+/],
  ["type", /^(?:memref(?!\.)|tensor(?!\.)|index|ptr|void|float|double|half|bf16|[fi]\d+)\b/],
  NUMBER,
  ["keyword", /^[a-z][\w.]*/],
];
const TAGS = { comment: tags.comment, keyword: tags.keyword, type: tags.typeName, number: tags.number, call: tags.macroName };
const COLOURS = HighlightStyle.define(Object.entries(TAGS).map(([name, tag]) => ({ tag, class: `syntax-${name}` })));

function grammar(rules, comment) {
  function token(stream) {
    const rule = rules.find(([, pattern]) => stream.match(pattern));
    if (!rule) stream.next();
    return rule?.[0] ? `lanewise-${rule[0]}` : null;
  }
  const tokenTable = Object.fromEntries(Object.entries(TAGS).map(([name, tag]) => [`lanewise-${name}`, tag]));
  return StreamLanguage.define({ token, tokenTable, languageData: { commentTokens: { line: comment } } });
}

/** `opening` matches a line that only this language has. */
export const LANGUAGES = new Map([
  ["lanewise", { title: "the kernel language", grammar: grammar(PYTHON, "#"), opening: /^def \S/m }],
  ["mlir", { title: "MLIR", grammar: grammar(IR, "//"), opening: /^[ \t]*(?:"?func\.func\b|"builtin\.module"|module (?:\{|@|attributes\b))/m }],
  ["llvm", { title: "LLVM IR", grammar: grammar(IR, ";"), opening: /^[ \t]*(?:define [^@\n]*@|target triple =|; ModuleID =)/m }],
]);

/** The language whose opening comes first in the text, if any does. */
export function languageOf(text) {
  const found = [...LANGUAGES].map(([name, { opening }]) => ({ name, at: text.search(opening) }));
  return found.filter(({ at }) => at >= 0).sort((a, b) => a.at - b.at)[0]?.name;
}

/** A new line goes one step in after a line that opens a block. Any other keeps the indent that it had. */
const indenting = indentService.of((context, at) => {
  const { text } = context.lineAt(at, -1);
  return /[:{]$/.test(text.trimEnd()) ? context.lineIndent(at, -1) + context.unit : null;
});

export const syntaxOf = (language) => [indenting, syntaxHighlighting(COLOURS), LANGUAGES.get(language)?.grammar ?? []];

/** A diagnostic has only a start, counted in characters; it covers the word there, with its subscripts. */
export function spanOf(line, column) {
  const start = Math.min([...line].slice(0, column - 1).join("").length, Math.max(line.trimEnd().length - 1, 0));
  const word = line.slice(start).match(/^(?:[%@\p{L}\p{N}_.]+(?:\[[^[\]]*\])?|.)/u)?.[0] ?? "";
  return [start, start + word.length];
}
