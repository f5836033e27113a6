// A CosmWasm contract's types, its client and its message composer, from the schema that `cargo schema` writes.

import type { Modules } from "../../../../chain/tooling.js";
import { block, capitalise, docComment, identifier, propertyKey, quote } from "../../../../tooling/codegen/syntax.js";
import { camelCase } from "../../manifest/protobuf.js";
import { objectTypeOf, type Schema, typeNameOf, typeOf } from "./json-schema.js";

const ENTRY_POINTS = ["instantiate", "execute", "query", "migrate", "sudo"] as const;
const WRAPPED = { instantiate: "MsgInstantiateContract", execute: "MsgExecuteContract", migrate: "MsgMigrateContract" };
const COINS = "{ denom: string; amount: string }[]";

export type ContractSchema = Partial<Record<(typeof ENTRY_POINTS)[number], Schema | null>> & {
  responses?: Record<string, Schema> | null;
};

/** One case of a message, as a method. */
interface Variant {
  key: string;
  method: string;
  parameters: string[];
  /** The message, as code. */
  message: string;
}

/** Takes the contract's one file or, as older contracts have them, that of one entry point. Undefined if it is neither. */
export function contractSchemaOf(json: unknown): ContractSchema | undefined {
  const written = Object(json);
  if (ENTRY_POINTS.some((name) => written[name]?.title)) return written;
  const entryPoint = ENTRY_POINTS.find((name) => String(written.title).toLowerCase().includes(`${name}msg`));
  return entryPoint && { [entryPoint]: written };
}

export function contractModules(asset: string, schema: ContractSchema): Modules {
  const name = typeNameOf(asset.replace(/-/g, "_"));
  const importTypes = (folder: string): string => `import type * as types from ${quote(`${folder}/${name}.types`)};`;
  const executes = variantsOf(schema.execute);
  const wrapper = identifier(capitalise(asset));
  const wrappers = Object.entries(WRAPPED).flatMap(([entryPoint, outer]) => {
    const title = schema[entryPoint as keyof typeof WRAPPED]?.title;
    const inner = title && typeNameOf(title);
    return inner ? `export type ${wrapper}${inner} = cosmos.CosmosMessage<cosmos.${outer}<types.${inner}>>;` : [];
  });
  return {
    [`cosmwasm-interfaces/${name}.types.ts`]: typesFile(schema),
    [`cosmwasm-interfaces/${name}.client.ts`]: [importTypes("."), ...clientLines(name, schema, executes)],
    [`cosmwasm-interfaces/${name}.message-composer.ts`]: [importTypes("."), ...composerLines(name, executes)],
    [`cosmwasm-interface-wrappers/${wrapper}MsgWrapper.ts`]: [
      'import type * as cosmos from "@subql/types-cosmos";',
      importTypes("../cosmwasm-interfaces"),
      ...wrappers,
    ],
  };
}

function typesFile(contract: ContractSchema): string[] {
  const roots = [...ENTRY_POINTS.flatMap((name) => contract[name] ?? []), ...Object.values(contract.responses ?? {})];
  const named = new Map<string, Schema>();
  for (const root of roots) {
    for (const [title, schema] of [...Object.entries(root.definitions ?? {}), [root.title, root] as const]) {
      if (title && !named.has(typeNameOf(title))) named.set(typeNameOf(title), schema);
    }
  }
  return [...named].flatMap(([name, schema]) => [
    ...docComment(schema.description),
    `export type ${name} = ${typeOf(schema)};`,
  ]);
}

function variantsOf(schema: Schema | null | undefined): Variant[] {
  return (schema?.oneOf ?? schema?.anyOf ?? []).flatMap((choice): Variant[] => {
    const variant = (key: string, parameters: string[], message: string): Variant => ({
      key,
      method: propertyKey(camelCase(key)),
      parameters,
      message,
    });
    if (choice.enum) return choice.enum.map((key) => variant(String(key), [], quote(String(key))));
    return Object.entries(choice.properties ?? {}).map(([key, body]) => {
      const within = (value: string): string => `{ ${propertyKey(key)}: ${value} }`;
      const given = body.$ref ? (schema?.definitions?.[body.$ref.replace("#/definitions/", "")] ?? body) : body;
      if (given.type !== "object") return variant(key, [`value: ${typeOf(body, "types.")}`], within("value"));
      const fields = Object.keys(given.properties ?? {}).map(
        (field) => `${propertyKey(field)}: fields[${quote(camelCase(field))}]`,
      );
      const parameters = fields.length > 0 ? [`fields: ${objectTypeOf(given, camelCase, "types.")}`] : [];
      return variant(key, parameters, within(`{ ${fields.join(", ")} }`));
    });
  });
}

function clientLines(name: string, { query, responses }: ContractSchema, executes: Variant[]): string[] {
  const queries = variantsOf(query).flatMap(({ key, method, parameters, message }) => {
    const title = responses?.[key]?.title;
    const result = `Promise<${title ? `types.${typeNameOf(title)}` : "unknown"}>`;
    return block(`${method}(${parameters.join(", ")}): ${result}`, [
      `return this.client.queryContractSmart(this.contractAddress, ${message}) as ${result};`,
    ]);
  });
  const calls = executes.flatMap(({ method, parameters, message }) =>
    block(
      `${method}(${[...parameters, 'fee: unknown = "auto"', "memo?: string", `funds?: ${COINS}`].join(", ")}): Promise<unknown>`,
      [`return this.client.execute(this.sender, this.contractAddress, ${message}, fee, memo, funds);`],
    ),
  );
  return [
    "type Reader = { queryContractSmart(address: string, query: unknown): Promise<unknown> };",
    "type Signer = Reader & { execute(...call: unknown[]): Promise<unknown> };",
    ...block(`export class ${name}QueryClient`, [
      "constructor(public client: Reader, public contractAddress: string) {}",
      ...queries,
    ]),
    ...block(`export class ${name}Client`, [
      "constructor(public client: Signer, public sender: string, public contractAddress: string) {}",
      ...calls,
    ]),
  ];
}

function composerLines(name: string, executes: Variant[]): string[] {
  return [
    `type Composed = { typeUrl: string; value: { sender: string; contract: string; msg: Uint8Array; funds: ${COINS} } };`,
    ...block(`export class ${name}MsgComposer`, [
      "constructor(public sender: string, public contractAddress: string) {}",
      ...executes.flatMap(({ method, parameters, message }) =>
        block(`${method}(${[...parameters, `funds: ${COINS} = []`].join(", ")}): Composed`, [
          `const msg = new TextEncoder().encode(JSON.stringify(${message}));`,
          'return { typeUrl: "/cosmwasm.wasm.v1.MsgExecuteContract", value: { sender: this.sender, contract: this.contractAddress, msg, funds } };',
        ]),
      ),
    ]),
  ];
}
