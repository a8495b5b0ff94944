// Colours one line of a kernel, and underlines its faults.

import { html } from "./dom.js";

const NUMBER = String.raw`(?<number>\b\d[\w.]*(?:(?<=e)[-+]\d+)?)`;
const NAME = String.raw`[\p{L}_][\p{L}\p{N}_]*`;
const PYTHON = [
  String.raw`(?<comment>#.*)`,
  String.raw`(?<keyword>\b(?:def|for|in|while|if|elif|else|return|break|continue|pass|assert|and|or|not|True|False)\b)`,
  String.raw`(?<type>\b(?:bool|bf16|[fiu](?:8|16|32|64))\b)`,
  NUMBER,
  String.raw`(?<call>${NAME}(?=\())`,
  NAME,
];
const IR = [
  String.raw`(?<comment>(?:\/\/|;).*)`,
  String.raw`(?<call>@[\w.$]+)`,
  String.raw`[%^#!][\w.$]+`,
  String.raw`(?<type>\b(?:memref(?!\.)|tensor(?!\.)|index|ptr|void|float|double|half|bf16|[fi]\d+)\b)`,
  NUMBER,
  String.raw`(?<keyword>\b[a-z][\w.]*)`,
];
const GRAMMARS = { lanewise: new RegExp(PYTHON.join("|"), "gu"), other: new RegExp(IR.join("|"), "gu") };
const LONGEST_COLOURED = 2000;

/** A diagnostic has only a start, counted in characters; it covers the word there, with its subscripts. */
export function spanOf(line, column) {
  const start = Math.min([...line].slice(0, column - 1).join("").length, Math.max(line.trimEnd().length - 1, 0));
  const word = line.slice(start).match(/^(?:[%@\p{L}\p{N}_.]+(?:\[[^[\]]*\])?|.)/u)?.[0] ?? " ";
  return [start, start + word.length];
}

export function coloured(line, language, faults) {
  const classes = Array(line.length).fill("");
  for (const found of line.slice(0, LONGEST_COLOURED).matchAll(GRAMMARS[language] ?? GRAMMARS.other)) {
    const kind = Object.keys(found.groups).find((name) => found.groups[name]);
    if (kind) classes.fill(`syntax-${kind}`, found.index, found.index + found[0].length);
  }
  for (const { column, severity } of faults) {
    const [start, end] = spanOf(line, column);
    classes.length = Math.max(classes.length, end);
    classes.fill(`fault ${severity}`, start, end);
  }
  const text = line.padEnd(classes.length);
  const runs = [];
  for (let start = 0, end = 1; end <= text.length; end++) {
    if (classes[end] === classes[start]) continue;
    runs.push(classes[start] ? html("span", { class: classes[start] }, text.slice(start, end)) : text.slice(start, end));
    start = end;
  }
  return runs;
}
