// The page: keeps the editor, the columns and the link in step.

import * as api from "./api.js";
import { Column } from "./column.js";
import { byId, fill, html } from "./dom.js";
import { Editor } from "./editor.js";
import { EXAMPLES } from "./examples.js";
import "./theme.js";

const TYPING_PAUSE = 400;
// The settings that a link holds, beside the source and the targets. Each is the id of its field.
const DEFAULTS = { language: "lanewise", math: "default", entry: "", options: "" };

let catalog = { backends: [], languages: [] };
let columns = [];
let pending;
let fading;

const editor = new Editor(() => {
  byId("example").value = "";
  clearTimeout(pending);
  pending = setTimeout(compile, TYPING_PAUSE);
});

function state() {
  const settings = Object.keys(DEFAULTS).map((name) => [name, byId(name).value]);
  return { ...Object.fromEntries(settings), source: editor.text, targets: columns.map((column) => column.target) };
}

function restore(given) {
  const { source, targets, ...settings } = { ...DEFAULTS, ...given };
  const languages = new Set([...catalog.languages.map((language) => language.name), settings.language]);
  fill(byId("language"), [...languages].map((name) => html("option", {}, name)));
  for (const name of Object.keys(DEFAULTS)) byId(name).value = settings[name];
  byId("example").value = EXAMPLES.find((example) => example.source === source)?.title ?? "";
  editor.language = settings.language;
  editor.text = source;
  for (const column of columns.splice(0)) column.element.remove();
  targets.slice(0, 2).forEach(addColumn);
}

/** The kernel is in the fragment, which a browser sends to no server. */
function link() {
  const { targets, ...rest } = state();
  const changed = Object.entries(rest).filter(([name, value]) => value !== DEFAULTS[name]);
  return `#${new URLSearchParams([...targets.map((target) => ["target", target]), ...changed])}`;
}

function linked() {
  const fields = new URLSearchParams(location.hash.slice(1));
  if (!fields.has("source")) return null;
  return { ...Object.fromEntries(fields), targets: fields.has("target") ? fields.getAll("target") : ["cpu"] };
}

function addColumn(target) {
  const column = new Column("AB"[columns.length], { onTarget: () => compile([column]), onChange: mark });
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
      pick: () => column.pick(decision, { reveal: true }),
    })),
  );
  const faults = new Map(columns.flatMap((column) => column.faults).map((fault) => [JSON.stringify(fault), fault]));
  editor.annotate(marks, [...faults.values()]);
}

function optionsOf(text) {
  try {
    const options = JSON.parse(text.trim() || "{}");
    return options?.constructor === Object ? options : null;
  } catch {
    return null;
  }
}

/** What makes the artifacts: the back end, or a language that bypasses it. */
function makerOf(language, target) {
  const direct = catalog.languages.find((each) => each.name === language && each.artifact_kinds);
  return direct ?? catalog.backends.find((backend) => backend.name === target.split(":")[0]);
}

function compile(which = columns) {
  if (which === columns) clearTimeout(pending);
  const { source, language, entry, math, options: text } = state();
  const options = optionsOf(text);
  history.replaceState(null, "", link());
  byId("options").ariaInvalid = !options;
  byId("compare").ariaPressed = columns.length > 1;
  const fields = { source, language, entry: entry.trim() || null, options: { math: math || null, ...options } };
  for (const column of which) {
    if (options) column.compile(fields, makerOf(language, column.target));
    else column.fail(new Error('Options are a JSON object, such as `{"threads": false}`.'));
  }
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
  history.replaceState(null, "", link());
  const copied = await navigator.clipboard?.writeText(location.href).then(() => true, () => false);
  byId("notice").textContent = copied ? "The link is copied." : "Copy the link from the address bar.";
  clearTimeout(fading);
  fading = setTimeout(() => (byId("notice").textContent = ""), 3000);
}

async function connect() {
  try {
    catalog = await api.catalog();
    byId("key").ariaInvalid = false;
    restore(state());
    compile();
  } catch (problem) {
    byId("key").ariaInvalid = problem.status === 401;
    for (const column of columns) column.fail(problem);
  }
}

function open(given) {
  restore(given);
  history.pushState(null, "", link()); // so that Back returns to the kernel that an example replaced
  compile();
}

const own = html("option", { value: "", hidden: "" }, "Your kernel");
fill(byId("example"), own, EXAMPLES.map(({ title }) => html("option", {}, title)));
byId("example").addEventListener("change", ({ target }) => open(EXAMPLES.find(({ title }) => title === target.value)));
for (const name of Object.keys(DEFAULTS)) {
  byId(name).addEventListener("change", () => {
    editor.language = byId("language").value;
    compile();
  });
}
byId("key").value = api.key.get();
byId("key").addEventListener("change", ({ target }) => {
  api.key.set(target.value);
  connect();
});
byId("compile").addEventListener("click", () => (catalog.backends.length ? compile() : connect()));
byId("compare").addEventListener("click", toggleComparison);
byId("share").addEventListener("click", share);
addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("compile").click();
});
addEventListener("hashchange", () => {
  restore(linked() ?? EXAMPLES[0]);
  compile();
});

restore(linked() ?? EXAMPLES[0]);
connect();
