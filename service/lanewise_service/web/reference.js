// The API reference, drawn from the service's own description.

import { byId, fill, html, prose } from "./dom.js";
import "./theme.js";

const joined = (parts, between) => parts.flatMap((part, at) => (at ? [between, part] : [part]));
const paragraph = (text) => text && html("p", {}, prose(text));
const following = (text, note) => (text ? `${text.replace(/\.$/, "")}; ${note}` : note);

function typeOf(schema) {
  if (schema.$ref) {
    const name = schema.$ref.split("/").at(-1);
    return html("a", { href: `#schema-${name}` }, name);
  }
  if (schema.anyOf) return joined(schema.anyOf.map(typeOf), " | ");
  if (schema.enum || "const" in schema) return (schema.enum ?? [schema.const]).map((value) => JSON.stringify(value)).join(" | ");
  if (schema.type === "array") return ["list of ", typeOf(schema.items ?? {})];
  if (schema.additionalProperties?.type) return ["map to ", typeOf(schema.additionalProperties)];
  return schema.type ?? "any";
}

function row(name, type, about, required) {
  const head = html("th", { scope: "row" }, html("code", {}, name), required && html("small", {}, " required"));
  return html("tr", {}, head, html("td", {}, html("code", {}, type)), html("td", {}, prose(about)));
}

/** A field's row, and those of the fields inside it that have no schema of their own. */
function fieldRows(name, schema, required, description = schema.description) {
  const inner = [schema, ...(schema.anyOf ?? [])].find((each) => each.properties);
  const limits = ["default", "minimum", "maximum"].filter((word) => (schema[word] ?? null) !== null);
  const notes = [description ?? inner?.description, ...limits.map((word) => `${word} \`${JSON.stringify(schema[word])}\``)];
  return [row(name, typeOf(schema), notes.filter(Boolean).reduce(following, ""), required), inner && fields(inner, `${name}.`)];
}

const fields = (schema, prefix = "") =>
  Object.entries(schema.properties ?? {}).map(([name, field]) => fieldRows(prefix + name, field, schema.required?.includes(name)));

const table = (title, rows) => rows.length > 0 && [title && html("h4", {}, title), html("table", {}, rows)];

function curl(method, path, operation, example) {
  const words = [`curl${["get", "post"].includes(method) ? "" : ` -X ${method.toUpperCase()}`} '${new URL(".", location)}${path.slice(1)}'`];
  if (operation.security) words.push(`-H "Authorization: Bearer $LANEWISE_API_KEY"`);
  if (example) words.push(`-H 'Content-Type: application/json'`, `-d '${JSON.stringify(example, null, 2).replaceAll("'", "'\\''")}'`);
  return [html("h4", {}, "Example"), html("pre", { tabindex: 0 }, words.join(" \\\n  "))];
}

function sample({ responses }) {
  const found = Object.values(responses).map(({ content }) => content?.["application/json"]?.example).find(Boolean);
  return found && [html("h4", {}, "Sample answer"), html("pre", { class: "sample", tabindex: 0 }, JSON.stringify(found, null, 2))];
}

const heading = ({ method, path }) => html("code", {}, html("span", { class: `method ${method}` }, method.toUpperCase()), " ", path);

function route(each, schemas) {
  const { method, path, operation } = each;
  const given = operation.requestBody?.content["application/json"].schema;
  const body = given && (schemas[given.$ref?.split("/").at(-1)] ?? given);
  const answer = ([status, { description, content = {} }]) => {
    const [type, { schema } = {}] = Object.entries(content)[0] ?? [""];
    return row(status, schema?.$ref ? typeOf(schema) : type, description);
  };
  const parameter = ({ name, schema, required, description }) => fieldRows(name, schema, required, description);
  return html(
    "section",
    { class: "panel", id: operation.operationId },
    html("h3", {}, heading(each)),
    paragraph(operation.description),
    table("Parameters", (operation.parameters ?? []).map(parameter)),
    body && table("Body", fields(body)),
    table("Answers", Object.entries(operation.responses).map(answer)),
    (!body || body.examples) && curl(method, path, operation, body?.examples[0]),
    sample(operation),
  );
}

function show({ info, paths, components: { schemas } }) {
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ method, path, operation })),
  );
  const groups = [...Map.groupBy(routes, ({ operation }) => operation.tags?.[0] ?? "other")];
  const model = ([name, schema]) =>
    html("section", { class: "panel", id: `schema-${name}` }, html("h3", {}, name), paragraph(schema.description), table("", fields(schema)));
  const toRoute = (each) => html("a", { href: `#${each.operation.operationId}` }, heading(each));
  byId("about").textContent = `Version ${info.version}. ${info.description}`;
  fill(
    byId("contents"),
    groups.map(([tag, members]) => [html("h2", {}, tag), members.map(toRoute)]),
    html("h2", {}, "schemas"),
    Object.keys(schemas).map((name) => html("a", { href: `#schema-${name}` }, name)),
  );
  fill(
    byId("chapters"),
    groups.map(([tag, members]) => [html("h2", {}, tag), members.map((each) => route(each, schemas))]),
    html("h2", {}, "schemas"),
    Object.entries(schemas).map(model),
  );
  byId(location.hash.slice(1))?.scrollIntoView();
}

fetch("openapi.json")
  .then((reply) => reply.json())
  .then(show)
  .catch((error) => fill(byId("chapters"), html("p", { role: "alert" }, `The description could not be shown: ${error.message}`)));
