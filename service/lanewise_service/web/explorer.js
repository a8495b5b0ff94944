// The page: keeps the editor, the columns and the draft in step.

import * as api from "./api.js";
import { Column } from "./column.js";
import { byId, fill, html } from "./dom.js";
import { Draft, SETTINGS } from "./drafts.js";
import { Editor } from "./editor.js";
import { EXAMPLES } from "./examples.js";
import * as place from "./place.js";
import * as settings from "./settings.js";
import { LANGUAGES, languageOf } from "./syntax.js";
import "./theme.js";

const TYPING_PAUSE = 400;

const example = ({ source, targets, language = SETTINGS.language }) => new Draft({ ...SETTINGS, source, targets, language });

const columns = [];
let catalog = { backends: [], languages: [] };
let draft = place.current() ?? example(EXAMPLES[0]);
let pending;
let fading;

const editor = new Editor(draft.fields.source, { onEdit: edited, onSwap: show });

function notify(...parts) {
  fill(byId("notice"), parts);
  clearTimeout(fading);
  fading = setTimeout(() => fill(byId("notice")), 8000);
}

const action = (label, onclick) => html("button", { type: "button", onclick }, label);

// Drafts

function keep() {
  draft.fields = { ...settings.read(), source: editor.text, targets: columns.map((column) => column.target) };
  try {
    draft.save();
    byId("unsaved").hidden = true;
  } catch {
    draft.id = null; // so that a reload takes the address, and not an older stored version
    byId("unsaved").hidden = false;
  }
  if (!place.isRecorded(draft)) {
    place.record(draft);
    offerKernels();
  }
}

function offerKernels() {
  const own = Draft.all().map((each) => html("option", { value: each.id }, each.title));
  fill(
    byId("example"),
    html("option", { value: "", hidden: "" }, "From a link"),
    own.length > 0 && html("optgroup", { label: "Your kernels" }, own),
    html("optgroup", { label: "Examples" }, EXAMPLES.map(({ title }) => html("option", {}, title))),
  );
  byId("example").value = draft.id ?? EXAMPLES.find(({ source }) => source === draft.fields.source)?.title ?? "";
  byId("forget").hidden = draft.id === null;
}

function layOut() {
  settings.write(draft.fields, catalog.languages);
  editor.language = draft.fields.language;
  for (const column of columns.splice(0)) column.element.remove();
  draft.fields.targets.forEach(addColumn);
  mark();
}

function show(next) {
  draft = next;
  fill(byId("notice"));
  layOut();
  compile();
}

/** Back and undo both return to the draft that this replaces. */
function open(next) {
  place.record(draft);
  place.record(next, { push: true });
  editor.swap(draft, next);
}

function pickKernel({ target: { value } }) {
  const [left, picked] = [draft, EXAMPLES.find(({ title }) => title === value)];
  const next = picked ? example(picked) : Draft.stored(value);
  if (!next) return offerKernels(); // another tab has forgotten it
  open(next);
  if (picked && left.id !== null) notify("Your kernel is kept in the list.", action("Go back", () => open(left)));
}

function forget() {
  const left = draft;
  left.forget();
  editor.swap(left, example(EXAMPLES[0]));
  notify("The kernel is forgotten.", action("Undo", () => open(left)));
}

// Compiles

function edited(isReplaced) {
  const [before, after] = [draft.fields.source, editor.text].map(languageOf);
  // The undo history ends with the page, so a kernel that is pasted or typed over stays in the list.
  if (isReplaced && draft.id !== null && draft.fields.source.trim()) draft = draft.successor(editor.text);
  const { language } = settings.read();
  if (after && after !== before && after !== language && LANGUAGES.has(language)) {
    setLanguage(after);
    notify(`Language is now ${after}, since this is ${LANGUAGES.get(after).title}.`);
  }
  typed();
}

function setLanguage(language) {
  settings.offer(catalog.languages, language);
  editor.language = language;
}

function typed() {
  keep();
  for (const column of columns) column.expire();
  clearTimeout(pending);
  pending = setTimeout(compile, TYPING_PAUSE);
}

/** What makes the artifacts: the back end, or a language that bypasses it. */
function makerOf(language, target) {
  const direct = catalog.languages.find((each) => each.name === language && each.artifact_kinds);
  return direct ?? catalog.backends.find((backend) => backend.name === target.split(":")[0]);
}

function compile(which = columns) {
  if (which === columns) clearTimeout(pending);
  keep();
  place.record(draft);
  offerKernels();
  const { source, language, entry, math, options: text } = draft.fields;
  const options = settings.optionsOf(text);
  editor.language = language;
  byId("options").ariaInvalid = !options;
  if (!catalog.backends.length) return connect();
  const fields = { source, language, entry: entry.trim() || null, options: { math: math || null, ...options } };
  for (const column of which) {
    if (options) column.compile(fields, makerOf(language, column.target));
    else column.fail(new Error('Options are a JSON object, such as `{"threads": false}`.'));
  }
}

async function connect() {
  try {
    catalog = await api.catalog();
  } catch (problem) {
    byId("key").ariaInvalid = problem.status === 401;
    for (const column of columns) column.fail(problem);
    return;
  }
  byId("key").ariaInvalid = false;
  settings.offer(catalog.languages, settings.read().language);
  for (const column of columns) column.offer(catalog.backends, column.target);
  if (catalog.backends.length) compile();
}

// Columns

function addColumn(target) {
  const handlers = { onTarget: () => compile([column]), onChange: mark, onReveal: ({ line }) => editor.reveal(line) };
  const column = new Column("AB"[columns.length], handlers);
  column.offer(catalog.backends, target);
  columns.push(column);
  byId("workspace").append(column.element);
}

function mark() {
  const marks = columns.flatMap((column) =>
    column.decisions.map((decision) => ({
      decision,
      letter: columns.length > 1 && column.letter,
      picked: decision === column.picked,
      pick: () => column.pick(decision),
    })),
  );
  const faults = new Map(columns.flatMap((column) => column.faults).map((fault) => [JSON.stringify(fault), fault]));
  editor.annotate(marks, [...faults.values()]);
  byId("compare").ariaPressed = columns.length > 1;
  suggestLanguage();
}

function suggestLanguage() {
  const likely = languageOf(editor.text);
  const isAmiss = likely && likely !== settings.read().language && columns.some((column) => column.hasFailed);
  byId("suggestion").hidden = !isAmiss;
  if (!isAmiss) return;
  const take = () => {
    setLanguage(likely);
    byId("language").focus();
    compile();
  };
  fill(byId("suggestion"), `This looks like ${LANGUAGES.get(likely).title}.`, action(`Set Language to ${likely}`, take));
}

function toggleComparison() {
  if (columns.length > 1) columns.pop().element.remove();
  else {
    const offered = catalog.backends.filter((backend) => backend.available).flatMap((backend) => backend.targets);
    const others = ["cuda:sm_90", "cpu:aarch64", ...offered].filter((name) => name !== columns[0].target);
    addColumn(others.find((name) => offered.includes(name)) ?? "cpu");
  }
  mark();
  compile(columns.slice(1));
}

async function share() {
  place.record(draft);
  if (!location.hash) return notify("This kernel is too long for a link.");
  const copied = await navigator.clipboard?.writeText(location.href).then(() => true, () => false);
  notify(copied ? "The link is copied." : "Copy the link from the address bar.");
}

/** A browser has one undo history for all of a page's fields, so an undo in one could empty another. */
function guardUndo(event) {
  if (!event.inputType.startsWith("history") || event.target.contains(document.activeElement)) return;
  event.preventDefault();
  event.stopPropagation();
}

settings.watch({ onType: typed, onPick: () => compile() });
byId("example").addEventListener("change", pickKernel);
byId("forget").addEventListener("click", forget);
byId("key").value = api.key.get();
byId("key").addEventListener("input", ({ target }) => api.key.set(target.value));
byId("key").addEventListener("change", connect);
byId("compile").addEventListener("click", () => compile());
byId("compare").addEventListener("click", toggleComparison);
byId("share").addEventListener("click", share);
addEventListener("beforeinput", guardUndo, { capture: true });
addEventListener("keydown", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  if (event.key === "Enter") compile();
  // As just after picking an example, when the focus is still on the list.
  if (event.key === "z" && !event.shiftKey && !event.defaultPrevented && !event.target.matches("input")) {
    event.preventDefault();
    editor.undo();
  }
});
addEventListener("popstate", () => editor.swap(draft, place.current() ?? example(EXAMPLES[0])));
// Another tab may have written over this draft, which then gets a place of its own.
addEventListener("storage", ({ oldValue, newValue }) => {
  if (newValue !== null) keep();
  if (oldValue === null) offerKernels();
});
addEventListener("beforeunload", (event) => byId("unsaved").hidden || event.preventDefault());

show(draft);
