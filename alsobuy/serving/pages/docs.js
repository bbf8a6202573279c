// The API reference, drawn from openapi.json.

import { $, html, table } from "./elements.js";

function typeOf(schema) {
  if (schema.$ref) return schema.$ref.split("/").at(-1);
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" | ");
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (schema.items) {
    return `[${typeOf(schema.items)}]${schema.maxItems ? `, up to ${schema.maxItems}` : ""}`;
  }
  const range = "maximum" in schema ? `, ${schema.minimum} to ${schema.maximum}` : "";
  return (schema.type ?? "any") + range;
}

const typeIn = ({ content }) => typeOf(content["application/json"].schema);

function route(path, method, { summary, tags, parameters, requestBody, responses }) {
  const inputs = parameters.map(({ name, schema }) => [name, typeOf(schema)]);
  if (requestBody) inputs.push(["(body)", typeIn(requestBody)]);
  const outputs = Object.entries(responses).map(([code, r]) => [code, r.description, typeIn(r)]);
  const name = html("code", {}, `${method.toUpperCase()} ${path}`);
  return html(
    "details",
    {},
    html("summary", {}, name, summary, html("small", {}, tags[0])),
    inputs.length ? table(["Input", "Type"], inputs) : "",
    table(["Status", "Meaning", "Type"], outputs),
  );
}

function schema([name, { description = "", properties, required }]) {
  const rows = Object.entries(properties).map(([field, shape]) => [
    field,
    typeOf(shape),
    required.includes(field) ? "required" : (JSON.stringify(shape.default) ?? ""),
  ]);
  const summary = html("summary", {}, html("code", {}, name));
  const fields = table(["Field", "Type", "Default"], rows);
  return html("details", {}, summary, html("p", {}, description), fields);
}

const { paths, components } = await (await fetch("openapi.json")).json();
for (const [path, methods] of Object.entries(paths)) {
  $("#routes").append(...Object.entries(methods).map((entry) => route(path, ...entry)));
}
$("#schemas").append(...Object.entries(components.schemas).map(schema));
