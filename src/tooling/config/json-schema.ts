// The JSON Schema by which editors complete and check manifests. It describes a file as it is written, so it also has
// the keys that are gone by the time the manifest is checked.

import { z } from "zod";
import type { FamilyShape } from "../../chain/manifest.js";
import { FAMILIES, loadFamily } from "../../families/index.js";
import { customSourceShape, endpointOptionsShape, endpointShape, manifestShape } from "../../project/checking/shape.js";
import { ENDPOINT_KEYS } from "../../project/reading/data.js";

type Schema = z.core.JSONSchema.JSONSchema;

const TEXT: Schema = { type: "string" };

function schemaOf(shape: z.ZodType): Schema {
  const { $schema: _, ...schema } = z.toJSONSchema(shape, { io: "input", target: "draft-7" });
  return schema;
}

function part(schema: Schema, ...names: string[]): Schema {
  return names.reduce((outer, name) => (name === "[]" ? outer.items : outer.properties?.[name]) as Schema, schema);
}

function reference(name: string): Schema {
  return { $ref: `#/definitions/${name}` };
}

function oneOrList(item: Schema): Schema[] {
  return [item, { type: "array", items: item }];
}

function handlerSchema(handler: Schema, { filters }: FamilyShape): Schema {
  const forms = Object.entries(filters).map(
    ([kind, filter]): Schema => ({
      properties: { kind: { const: kind }, filter: { anyOf: [schemaOf(filter), { type: "null" }] } },
    }),
  );
  return { ...handler, anyOf: forms };
}

function endpointSchema(): Schema {
  const options: Schema = { anyOf: [schemaOf(endpointOptionsShape), { type: "null" }] };
  const byUrl: Schema = { type: "object", propertyNames: { pattern: "://|\\$\\{" }, additionalProperties: options };
  const withUrls: Schema = { type: "object", required: ["urls"], properties: { urls: { anyOf: oneOrList(TEXT) } } };
  return { anyOf: [TEXT, schemaOf(endpointShape), withUrls, byUrl] };
}

/** One shape that takes the manifests of every family. */
async function anyFamilyShape(): Promise<FamilyShape> {
  const rules = await Promise.all(FAMILIES.map(({ name }) => loadFamily(name, "manifest")));
  return rules
    .map(({ shape }) => shape)
    .reduce((all, next) => ({
      chainId: z.union([all.chainId, next.chainId]),
      sourceKinds: [...all.sourceKinds, ...next.sourceKinds],
      filters: { ...all.filters, ...next.filters },
      networkKeys: { ...next.networkKeys, ...all.networkKeys },
      sourceKeys: { ...next.sourceKeys, ...all.sourceKeys },
      handlerKeys: { ...next.handlerKeys, ...all.handlerKeys },
    }));
}

export async function manifestJsonSchema(): Promise<Schema> {
  const family = await anyFamilyShape();
  // An overlay, or a file that others extend, holds only a part, so nothing at the top is required.
  const { required: _, ...manifest } = schemaOf(manifestShape(family));
  const { required: __, ...source } = part(manifest, "dataSources", "[]");
  const mapping = part(source, "mapping");
  const handlers = part(mapping, "handlers");
  handlers.items = handlerSchema(part(handlers, "[]"), family);
  for (const key of ENDPOINT_KEYS) part(manifest, "network", key).anyOf = oneOrList(reference("endpoint"));
  const templateUse: Schema = {
    properties: {
      template: { ...TEXT, description: "The template that this source is made from." },
      values: {
        anyOf: oneOrList({ type: "object" }),
        description: "The placeholders' values. A list makes several sources.",
      },
    },
    anyOf: [{ required: ["mapping"] }, { required: ["template"] }],
  };
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "Chainloom manifest",
    ...manifest,
    properties: {
      ...manifest.properties,
      extends: { anyOf: oneOrList(TEXT), description: "Files that this one is merged over, in order." },
      projects: { type: "array", items: TEXT, description: "In a multi-chain manifest: the chains' manifests." },
      dataSources: { type: "array", items: { allOf: [reference("source"), templateUse] } },
      templates: {
        anyOf: [
          { type: "array", items: { allOf: [reference("source"), { required: ["name"] }] } },
          { type: "object", additionalProperties: reference("source") },
        ],
      },
    },
    definitions: { source: { anyOf: [source, schemaOf(customSourceShape)] }, endpoint: endpointSchema() },
  };
}
