// Rebuilds the page's vendor.js, with the licence of each package in it: npm ci && npm run build

import { readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const OUTPUT = "../../service/lanewise_service/web/vendor.js";

const { metafile, outputFiles } = buildSync({
  entryPoints: ["exports.js"],
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  metafile: true,
  write: false,
});

function notice(folder) {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  return `${name} ${version}\n\n${readFileSync(`${folder}/LICENSE`, "utf8").trim()}`;
}

const folders = Object.keys(metafile.inputs).flatMap((path) => path.match(/^node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
const notices = [...new Set(folders)].sort().map(notice);
const heading = "Built by tools/web-vendor; do not edit. It holds these packages, each under its licence.";
writeFileSync(OUTPUT, `/*! ${[heading, ...notices].join("\n\n----------\n\n")}\n*/\n${outputFiles[0].text}`);
