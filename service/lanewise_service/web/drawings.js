// Drawings of a loop's lanes, of a thread's access, and of a send hint's tile on its buffer.

import { html, svg, times } from "./dom.js";

const WIDTH = 480;
const LABELS = 120;
const MOST_ACCESSES = 4;

export function drawing(decision, signature) {
  const { kind, outcome, details } = decision;
  const buffer = signature.find((parameter) => parameter.name === decision.subject);
  if (kind === "vectorize" && outcome === "applied" && details.width) return lanes(decision);
  if (kind === "vector-access" && outcome === "applied" && details.width) return threads(decision);
  if (kind === "send-hint" && details.kind) return tile(decision, buffer);
  return null;
}

function figure(name, height, caption, ...shapes) {
  const picture = svg("svg", { viewBox: `-1 -1 ${WIDTH + 2} ${height + 2}`, role: "img", "aria-label": caption }, shapes);
  return html("figure", { class: name }, picture, html("figcaption", {}, caption));
}

const box = (name, x, y, width, height) => svg("rect", { class: name, x, y, width, height, rx: Math.min(2, width / 4) });
const label = (x, y, text, anchor = "start", name = null) => svg("text", { x, y, "text-anchor": anchor, class: name }, text);
const clipped = (text, most = 17) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** The cell that a lane touches. Strides and gathers are drawn as kinds, not to scale. */
const CELLS = {
  contiguous: (lane) => lane,
  reversed: (lane, width) => width - 1 - lane,
  strided: (lane) => 2 * lane,
  gathered: (lane, width) => (lane * lane * 4 + lane * 7 + 3) % (2 * width),
  uniform: () => 0,
};

function lanes({ subject, details: { width, interleave = 1, tail, accesses = {} } }) {
  const step = (WIDTH - LABELS) / width;
  const register = times(width, (lane) => [
    box("lane", LABELS + lane * step + 1, 0, step - 2, 20),
    step > 20 && label(LABELS + (lane + 0.5) * step, 14, lane, "middle", "lane-name"),
  ]);
  const shown = Object.entries(accesses).filter(([, pattern]) => pattern in CELLS).slice(0, MOST_ACCESSES);
  const rows = shown.map(([access, pattern], at) => {
    const top = 22 + at * 32;
    const cells = times(width, (lane) => CELLS[pattern](lane, width));
    const spread = ["strided", "gathered"].includes(pattern) ? 2 : 1;
    const x = (cell) => LABELS + (cell * step) / spread;
    const wire = (cell, lane) => {
      const [from, to] = [LABELS + (lane + 0.5) * step, x(cell + 0.5)];
      return svg("path", { class: "wire", d: `M${from} ${top + 1}C${from} ${top + 11} ${to} ${top + 7} ${to} ${top + 17}` });
    };
    const strip = times(spread * width, (cell) => box(cells.includes(cell) ? "used" : "cell", x(cell) + 1, top + 17, step / spread - 2, 12));
    return [label(0, top + 27, clipped(access)), cells.map(wire), strip];
  });
  const caption = `${width} lanes${interleave > 1 ? `, ${interleave} registers at a time` : ""}${tail ? `; ${tail} tail` : ""}`;
  return figure("lanes", 22 + shown.length * 32, caption, label(0, 14, clipped(`lanes of ${subject}`)), register, rows);
}

function threads({ subject, details: { width } }) {
  const step = (WIDTH - LABELS) / 4;
  const groups = times(4, (thread) => [
    box("lane", LABELS + thread * step + 2, 0, step - 4, 20),
    label(LABELS + (thread + 0.5) * step, 14, thread, "middle", "lane-name"),
    times(width, (at) => box("used", LABELS + thread * step + 2 + (at * (step - 3)) / width, 26, (step - 3) / width - 1, 12)),
  ]);
  const caption = `Each thread moves ${width} elements with one instruction`;
  return figure("threads", 40, caption, label(0, 14, "threads"), label(0, 36, clipped(subject)), groups);
}

/** A corner of the buffer, with the elements of one message filled in. */
function tile({ subject, details }, buffer) {
  const { kind, tile: extents = {}, hint } = details;
  const elements = Object.values(extents).reduce((product, extent) => product * extent, 1);
  const rows = kind === "2d" ? (extents[hint?.height_dim] ?? 1) : 1;
  const columns = elements / rows;
  const [left, top, width, height] = [LABELS, 16, WIDTH - LABELS, 112];
  const cell = Math.min(width / (1.5 * columns), height / (1.25 * rows), 14);
  const [right, bottom] = [left + columns * cell, top + rows * cell];
  const grid = (count, line) => (cell < 3 ? "" : times(count - 1, (at) => line((at + 1) * cell)).join(""));
  const lines = grid(columns, (x) => `M${left + x} ${top}V${bottom}`) + grid(rows, (y) => `M${left} ${top + y}H${right}`);
  const others = times(Math.floor(width / (columns * cell)), (at) => `M${left + (at + 1) * columns * cell} ${top}v${height}`)
    .concat(times(Math.floor(height / (rows * cell)), (at) => `M${left} ${top + (at + 1) * rows * cell}h${width}`));
  const message =
    kind === "scattered"
      ? times(16, (lane) => box("used", left + ((lane * 149) % (width - 8)), top + lane * 7, 7, 7))
      : [
          svg("path", { class: "rule", d: others.join("") }),
          box("used", left, top, columns * cell, rows * cell),
          svg("path", { class: "wire", d: lines, "stroke-width": 0.4 }),
          label((left + right) / 2, 11, columns, "middle"),
          label(left - 5, (top + bottom) / 2 + 4, rows, "end"),
        ];
  const name = buffer?.shape ? `${buffer.dtype}[${buffer.shape.join(", ")}]` : "";
  const caption =
    kind === "scattered"
      ? `No tile: each lane sends its own address into ${subject}`
      : `One ${kind === "2d" ? "2D" : kind} send moves ${rows} × ${columns} elements of ${subject}, ${details.bytes} bytes`;
  const titles = [label(0, top + height - 16, clipped(subject)), label(0, top + height - 2, clipped(name))];
  return figure("tile", top + height, caption, box("cell", left, top, width, height), message, titles);
}
