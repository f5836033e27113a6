// Data sources and templates: their assets read, and every filter turned into hex.

import type { Abi } from "viem";
import { messageOf } from "../../common/errors.js";
import { toQuantity } from "../../common/quantity.js";
import { readAbi } from "../abi.js";
import type { Asset, Handler, Template, TopicFilter, TransactionHandler } from "../manifest.js";
import { fileAt, type Manifest, type Path, placeAt, refuseAt } from "../reading/data.js";
import { hashSignature, resolveSignature, SignatureError } from "../signatures.js";
import { choices, folded } from "../spelling.js";
import { check } from "./check.js";
import { type CheckedHandler, type CheckedSource, filterShapes } from "./shape.js";

const WORD_DIGITS = 64;
const ADDRESS_DIGITS = 40;
const MOST_TOPICS = 4;

export interface SourceContext {
  manifest: Manifest;
  /** By file, so that sources share one copy. */
  abis: Map<string, Abi>;
  nextHandlerKey: number;
}

export async function readSource(
  source: CheckedSource,
  path: Path,
  context: SourceContext,
): Promise<Omit<Template, "name">> {
  const { manifest, abis } = context;
  const assets = new Map<string, Asset>();
  for (const name of Object.keys(source.assets ?? {})) {
    const filePath = [...path, "assets", name, "file"];
    const file = fileAt(manifest, filePath);
    const abi = abis.get(file) ?? (await readAbi(file, placeAt(manifest, filePath)));
    abis.set(file, abi);
    assets.set(name, { file, abi });
  }
  const { address, abi: wanted } = source.options ?? {};
  const abiName = wanted && findAsset(wanted, [...assets.keys()], manifest, [...path, "options", "abi"]);
  const abi = abiName ? assets.get(abiName)?.abi : undefined;
  const handlers: Handler[] = [];
  for (const [at, handler] of source.mapping.handlers.entries()) {
    const filter = { manifest, path: [...path, "mapping", "handlers", at, "filter"], abi };
    handlers.push(await readHandler(handler, context.nextHandlerKey++, filter));
  }
  return {
    ...(address && { address }),
    ...(abiName && { abiName }),
    assets: Object.fromEntries(assets),
    mappingFile: fileAt(manifest, [...path, "mapping", "file"]),
    handlers,
    ...(source.endBlock !== undefined && { endBlock: source.endBlock }),
  };
}

function findAsset(wanted: string, names: string[], manifest: Manifest, path: Path): string {
  const name = names.includes(wanted) ? wanted : names.find((other) => folded(other) === folded(wanted));
  const fix = names.length > 0 ? choices(wanted, names) : `Add: assets: { ${wanted}: { file: ./abis/${wanted}.json } }`;
  return name ?? refuseAt(manifest, path, `The source has no asset "${wanted}". ${fix}`);
}

interface FilterContext {
  manifest: Manifest;
  path: Path;
  abi?: Abi;
}

async function readHandler(handler: CheckedHandler, key: number, context: FilterContext): Promise<Handler> {
  const { manifest, path } = context;
  const base = { key, name: handler.handler };
  const hasFilter = handler.filter !== undefined;
  switch (handler.kind) {
    case "ethereum/LogHandler":
      return { ...base, kind: "log", topics: hasFilter ? readTopics(context) : [] };
    case "ethereum/TransactionHandler":
      return { ...base, kind: "transaction", ...(hasFilter && { filter: readTransactionFilter(context) }) };
    case "ethereum/BlockHandler": {
      const { modulo, timestamp } = hasFilter ? check(filterShapes[handler.kind], manifest, path) : {};
      if (timestamp) await checkCron(timestamp, manifest, [...path, "timestamp"]);
      return { ...base, kind: "block", ...(modulo && { modulo }), ...(timestamp && { cron: timestamp }) };
    }
  }
}

function readTopics(context: FilterContext): TopicFilter[] {
  const { manifest, abi } = context;
  const path = [...context.path, "topics"];
  const { topics = [] } = check(filterShapes["ethereum/LogHandler"], manifest, context.path);
  // Inside [ ], YAML splits a signature without quotes at its commas.
  if (topics.length > 1 && topics[0]?.includes("(") && !topics[0].includes(")")) {
    refuseAt(manifest, path, "The signature was split at its commas. Put it in quotes.");
  }
  if (topics.length > MOST_TOPICS) {
    refuseAt(manifest, path, `A log has at most ${MOST_TOPICS} topics. For several events, list one handler for each.`);
  }
  return topics.map((topic, at) => {
    if (!topic || topic.toLowerCase() === "null") return null;
    if (topic.toLowerCase() === "!null") return "!null";
    const digits = hexDigits(topic, at);
    if (digits === undefined) {
      if (at > 0 && abi?.some((entry) => entry.type === "event" && topic.startsWith(`${entry.name}(`))) {
        refuseAt(manifest, [...path, at], "Only the first topic names the event. List one handler for each event.");
      }
      return hashOf(topic, "event", { manifest, path: [...path, at], abi: at === 0 ? abi : undefined });
    }
    const word = digits.replace(/^0+/, "").padStart(WORD_DIGITS, "0");
    if (word.length > WORD_DIGITS) refuseAt(manifest, [...path, at], `A topic has at most ${WORD_DIGITS} hex digits.`);
    // A hash with a digit missing would match nothing, in silence. Anonymous events have any value here.
    if (at === 0 && digits.length < WORD_DIGITS && digits.length > ADDRESS_DIGITS) {
      refuseAt(
        manifest,
        [...path, at],
        `An event's topic has ${WORD_DIGITS} hex digits, and this has ${digits.length}. Copy it again.`,
      );
    }
    return `0x${word}`;
  });
}

/** Without `0x`, hex must have the length of a word or an address. A short number is an indexed integer. */
function hexDigits(topic: string, position: number): string | undefined {
  const [, prefixed, bare] = /^(?:0x([\da-f]+)|([\da-f]{64}|[\da-f]{40}))$/i.exec(topic) ?? [];
  if (position > 0 && /^\d{1,39}$/.test(topic)) return BigInt(topic).toString(16);
  return (prefixed ?? bare)?.toLowerCase();
}

function readTransactionFilter(context: FilterContext): TransactionHandler["filter"] {
  const shape = filterShapes["ethereum/TransactionHandler"];
  const { type, function: called, ...parties } = check(shape, context.manifest, context.path);
  return {
    ...parties,
    ...(type !== undefined && { type: toQuantity(type) }),
    ...(called !== undefined && { inputPrefix: inputPrefixOf(called, context) }),
  };
}

function inputPrefixOf(called: string | null, context: FilterContext): string | null {
  if (called === null || called.toLowerCase() === "0x") return null;
  if (/^0x[\da-f]+$/i.test(called)) return called.toLowerCase();
  return hashOf(called, "function", { ...context, path: [...context.path, "function"] }).slice(0, "0x12345678".length);
}

function hashOf(signature: string, kind: "event" | "function", { manifest, path, abi }: FilterContext): string {
  try {
    return hashSignature(resolveSignature(signature, kind, abi));
  } catch (error) {
    if (error instanceof SignatureError) refuseAt(manifest, path, error.message);
    throw error;
  }
}

export async function checkCron(expression: string, manifest: Manifest, path: Path): Promise<void> {
  const { Cron, CronPattern } = await import("croner");
  try {
    new CronPattern(expression);
    if (!new Cron(expression, { timezone: "UTC" }).nextRun()) throw new Error("that time never comes");
  } catch (error) {
    const cause = messageOf(error).replace(/^CronPattern: |\.$/g, "");
    refuseAt(manifest, path, `This is not a cron expression: ${cause}. Write five fields, such as "*/5 * * * *".`);
  }
}
