// What a person has typed: a kernel with its settings and targets. The browser stores it from the first key on.

const PREFIX = "draft:";
const TYPED = ["source", "entry", "options"];

/** The fields beside the source and the targets. Each is the id of its control. */
export const SETTINGS = { language: "lanewise", math: "default", entry: "", options: "" };

/** The kernel goes in the fragment, which a browser sends to no server. */
export function fragmentOf({ targets, source, ...settings }) {
  const changed = Object.keys(SETTINGS).filter((name) => settings[name] !== SETTINGS[name]);
  const pairs = [...targets.map((target) => ["target", target]), ...changed.map((name) => [name, settings[name]])];
  return `#${new URLSearchParams([...pairs, ["source", source]])}`;
}

/** Null if the fragment holds no kernel. */
export function fieldsOf(fragment) {
  const given = new URLSearchParams(fragment.slice(1));
  if (!given.has("source")) return null;
  const settings = Object.entries(SETTINGS).map(([name, usual]) => [name, given.get(name) ?? usual]);
  const targets = given.has("target") ? given.getAll("target").slice(0, 2) : ["cpu"];
  return { ...Object.fromEntries(settings), source: given.get("source").replace(/\r\n?/g, "\n"), targets };
}

// A stored value is the time of the last edit, and then the fragment.
const newId = () => crypto.getRandomValues(new Uint32Array(2)).join("-");

function read(id) {
  const [, time, fragment] = localStorage.getItem(PREFIX + id)?.match(/^(\d+)(#.*)$/) ?? [];
  return fragment ? { time: Number(time), fragment } : null;
}

export class Draft {
  /** Null until something is typed: an example or a link that was only looked at is not stored. */
  id = null;
  time = null;
  fields;
  #opened;
  #stored = null;

  constructor(fields) {
    this.fields = this.#opened = fields;
  }

  static stored(id) {
    const found = read(id);
    const fields = found && fieldsOf(found.fragment);
    if (!fields) return null;
    const draft = new Draft(fields);
    [draft.id, draft.time, draft.#stored] = [id, found.time, found.fragment];
    return draft;
  }

  /** The newest first. */
  static all() {
    const ids = Object.keys(localStorage).flatMap((key) => (key.startsWith(PREFIX) ? key.slice(PREFIX.length) : []));
    return ids.flatMap((id) => Draft.stored(id) ?? []).sort((a, b) => b.time - a.time);
  }

  /** The stored draft that has just these fields, or else a new one. */
  static of(fields) {
    const fragment = fragmentOf(fields);
    return Draft.all().find((draft) => draft.#stored === fragment) ?? new Draft(fields);
  }

  /** The draft that goes on from this one with another source. After an undo, that is one which is stored already. */
  successor(source) {
    const next = Draft.of({ ...this.fields, source });
    return next.id === null ? new Draft(this.fields) : next;
  }

  get title() {
    const { source } = this.fields;
    const names = [...source.matchAll(/^def ([^\s(]+)|^[ \t]*(?:func\.func|define) [^@\n]*@([\w.$]+)/gm)];
    const name = names.at(-1)?.slice(1).find(Boolean) ?? source.trim().split("\n", 1)[0];
    const when = new Date(this.time).toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
    return `${name.slice(0, 24) || "Empty"} · ${when}`;
  }

  /** Throws if the browser's storage is full. Where another tab has changed this draft, both versions are kept. */
  save() {
    if (this.id === null && TYPED.every((name) => this.fields[name] === this.#opened[name])) return;
    const [fragment, present] = [fragmentOf(this.fields), read(this.id)?.fragment];
    if (fragment !== present) {
      const id = this.id !== null && (present ?? this.#stored) === this.#stored ? this.id : newId();
      const time = Date.now();
      localStorage.setItem(PREFIX + id, `${time}${fragment}`);
      [this.id, this.time] = [id, time];
    }
    this.#stored = fragment;
  }

  /** Saving it stores it again. */
  forget() {
    localStorage.removeItem(PREFIX + this.id);
  }
}
