// A log handler's topics, turned into hex. A filter that no log of its event could match is refused.

import type { Abi, AbiEvent, AbiParameter } from "viem";
import { check } from "../../../project/checking/check.js";
import { type Manifest, type Path, refuseAt } from "../../../project/reading/data.js";
import { ambiguousAmong, choosesVersion, eventsByTopic, isVersion, looksLike, versionOf } from "./event-versions.js";
import { filterShapes } from "./shape.js";
import {
  declarationOf,
  hashSignature,
  isLoggedAsHash,
  type ReadSignature,
  readSignature,
  SignatureError,
  signatureOf,
} from "./signatures.js";
import type { EventVersion, EvmHandler, LogHandler, TopicFilter } from "./types.js";

const WORD_DIGITS = 64;
const ADDRESS_DIGITS = 40;
const SELECTOR_DIGITS = 8;
const MAX_TOPICS = 4;

export interface FilterContext {
  manifest: Manifest;
  path: Path;
  abi?: Abi;
}

type Parameter = AbiParameter & { indexed?: boolean };

/** Gives a `SignatureError` of `read` its place in the manifest. */
export function readAt<Value>(manifest: Manifest, path: Path, read: () => Value): Value {
  try {
    return read();
  } catch (error) {
    if (error instanceof SignatureError) refuseAt(manifest, path, error.message);
    throw error;
  }
}

function fail(problem: string): never {
  throw new SignatureError(problem);
}

export function readTopics(context: FilterContext): Pick<LogHandler, "topics" | "version"> {
  const { manifest, abi } = context;
  const path = [...context.path, "topics"];
  const { topics = [] } = check(filterShapes["ethereum/LogHandler"], manifest, context.path);
  // Inside [ ], YAML splits a signature without quotes at its commas.
  if (topics.length > 1 && topics[0]?.includes("(") && !topics[0].includes(")")) {
    refuseAt(manifest, path, "The signature was split at its commas. Put it in quotes.");
  }
  if (topics.length > MAX_TOPICS) {
    refuseAt(manifest, path, `A log has at most ${MAX_TOPICS} topics. For several events, list one handler for each.`);
  }
  if (topics.length === 0) return { topics: [] };
  const [first, ...later] = topics;
  const event = readAt(manifest, [...path, 0], () => readFirstTopic(first, abi));
  const values = later.map((written, at) =>
    readAt(manifest, [...path, at + 1], () => readLaterTopic(written, at, event, abi)),
  );
  return { topics: [event.topic, ...values], ...(event.version && { version: event.version }) };
}

interface FirstTopic {
  topic: TopicFilter;
  version?: EventVersion;
  /** The ABI's versions of the event that the handler gets. */
  events: AbiEvent[];
  signature?: ReadSignature;
}

function wildcardOf(written: string): TopicFilter | undefined {
  const text = written.toLowerCase();
  return text === "" || text === "null" ? null : text === "!null" ? text : undefined;
}

function readFirstTopic(written: string | null, abi: Abi | undefined): FirstTopic {
  const wildcard = wildcardOf(written ?? "");
  if (!written || wildcard !== undefined) return { topic: wildcard ?? null, events: [] };
  const digits = hexDigits(written);
  const signature = digits === undefined ? readSignature(written, "event", abi) : undefined;
  const topic = signature ? hashSignature(signature.text) : firstWord(digits ?? "");
  const versions = (abi && eventsByTopic(abi).get(topic)) ?? [];
  const isNamed = (item: Abi[number]): boolean => item.type === "event" && hashSignature(signatureOf(item)) === topic;
  if (versions.length === 0 && (signature?.anonymous || abi?.some(isNamed))) {
    fail(
      "The event is anonymous, so its logs have no topic that names it. Filter by its indexed values from the first " +
        "topic on, or leave the filter out, and read log.topics and log.data in the handler.",
    );
  }
  const chosen = signature && chooseVersion(signature, versions);
  const events = chosen ? [chosen] : versions;
  if (events.length > 0 && events.every((event) => versionOf(event).length >= MAX_TOPICS)) {
    fail(`The ABI has ${declarationOf(events[0])}, but an event can index only three parameters. Correct the ABI.`);
  }
  return { topic, events, signature, ...(chosen && versions.length > 1 && { version: versionOf(chosen) }) };
}

function firstWord(digits: string): string {
  if (digits.length === SELECTOR_DIGITS) {
    fail(
      `This is a selector, and an event's topic has ${WORD_DIGITS} hex digits. Write the event's signature or, for an ` +
        `anonymous event's bytes4, pad it on the right: 0x${digits.padEnd(WORD_DIGITS, "0")}`,
    );
  }
  // A hash with a digit missing would match nothing, in silence. Anonymous events have any value here.
  if (digits.length < WORD_DIGITS && digits.length > ADDRESS_DIGITS) {
    fail(`An event's topic has ${WORD_DIGITS} hex digits, and this has ${digits.length}. Copy it again.`);
  }
  return padded(digits);
}

/** Undefined where the signature leaves `indexed` out, as most do. */
function chooseVersion({ inputs }: ReadSignature, versions: AbiEvent[]): AbiEvent | undefined {
  const wanted = versionOf({ inputs });
  const exact = versions.find((event) => isVersion(event, wanted));
  if (wanted.length === 0) return inputs.some(({ name }) => name) ? exact : undefined;
  // SubQuery ignores `indexed`, so its projects get it wrong. That is harmless unless it hints at swapped values.
  if (exact || (versions.length < 2 && !versions.some((event) => looksLike(event, wanted)))) return exact;
  return fail(`The source's ABI indexes other parameters. It has ${listOf(versions)}. Correct the filter or the ABI.`);
}

function listOf(versions: AbiEvent[]): string {
  return versions.map((event) => `"${declarationOf(event)}"`).join(" and ");
}

/** `position` counts the event's indexed parameters. */
function readLaterTopic(written: string | null, position: number, first: FirstTopic, abi?: Abi): TopicFilter {
  const wildcard = wildcardOf(written ?? "");
  if (!written || wildcard === null) return null;
  if (abi?.some((entry) => entry.type === "event" && written.startsWith(`${entry.name}(`))) {
    fail("Only the first topic names the event. List one handler for each event.");
  }
  const { events, signature } = first;
  const lists: (readonly Parameter[])[] =
    events.length > 0 ? events.map(({ inputs }) => inputs) : [signature?.inputs ?? []];
  const parameters = lists.flatMap((inputs) => inputs.filter(({ indexed }) => indexed)[position] ?? []);
  if (events.length > 0 && parameters.length === 0) {
    fail(`No log of ${listOf(events)} has this topic: only indexed parameters get one. Test the value in the handler.`);
  }
  const isOneType = parameters.every(({ type }) => type === parameters[0].type);
  return wildcard ?? wordOf(written, isOneType ? parameters.at(0) : undefined);
}

function wordOf(written: string, parameter: Parameter | undefined): string {
  if (!parameter) return untypedWord(written);
  const { type, name } = parameter;
  const refuse = (problem: string): never => fail(`${name || "The parameter"} is of type ${type}, ${problem}`);
  if (isLoggedAsHash(parameter)) {
    if (hexDigits(written)?.length === WORD_DIGITS || /^[\w$]+\(.*\)$/.test(written)) return untypedWord(written);
    const example = type === "string" ? `: ${hashSignature(written)}` : ".";
    return refuse(`of which a log holds only the Keccak-256 hash. Write that${example}`);
  }
  const size = Number(/^bytes(\d+)$/.exec(type)?.[1]) * 2;
  if (size < WORD_DIGITS) {
    const digits = written.replace(/^0x/i, "").toLowerCase();
    const fits = new RegExp(`^([\\da-f]{${size}}(0{${WORD_DIGITS - size}})?|0+)$`).test(digits);
    if (fits) return `0x${digits.padEnd(WORD_DIGITS, "0")}`;
    return refuse(`which a log pads on the right. Write just its ${size} hex digits.`);
  }
  if (type === "bool" && /^(true|false)$/i.test(written)) return padded(/true/i.test(written) ? "1" : "0");
  const [, unsigned, width] = /^(u?)int(\d+)$/.exec(type) ?? [];
  const bits = Number(width ?? { address: 160, bool: 1 }[type] ?? 256);
  const isDecimal = width !== undefined && /^-?\d+$/.test(written) && written.length !== WORD_DIGITS;
  const signed = unsigned === "";
  const word = isDecimal ? undefined : BigInt(untypedWord(written));
  const value = word === undefined ? BigInt(written) : signed ? BigInt.asIntN(256, word) : word;
  if (value !== (signed ? BigInt.asIntN(bits, value) : BigInt.asUintN(bits, value))) {
    refuse("and cannot have this value. Write the value alone, with no padding.");
  }
  return padded(BigInt.asUintN(256, value).toString(16));
}

/** A short number is an indexed integer. */
function untypedWord(written: string): string {
  const digits = /^\d{1,39}$/.test(written) ? BigInt(written).toString(16) : hexDigits(written);
  return digits === undefined ? hashSignature(readSignature(written, "event").text) : padded(digits);
}

/** Without `0x`, hex must have the length of a word or an address. */
function hexDigits(topic: string): string | undefined {
  const [, prefixed, bare] = /^(?:0x([\da-f]+)|([\da-f]{64}|[\da-f]{40}))$/i.exec(topic) ?? [];
  return (prefixed ?? bare)?.toLowerCase();
}

function padded(digits: string): string {
  const word = digits.replace(/^0+/, "").padStart(WORD_DIGITS, "0");
  return word.length > WORD_DIGITS ? fail(`A topic has at most ${WORD_DIGITS} hex digits.`) : `0x${word}`;
}

/** Refuses a handler that would get logs which its source's ABI can read in two ways. */
export function checkEventVersions(handler: EvmHandler, handlers: EvmHandler[], abi: Abi): void {
  if (handler.kind !== "log") return;
  const [first] = handler.topics;
  const events = eventsByTopic(abi);
  for (const topic of first && first !== "!null" ? [first] : events.keys()) {
    const ambiguous = ambiguousAmong(events.get(topic) ?? []);
    const choices = handlers.filter(choosesVersion).filter(({ topics }) => topics[0] === topic);
    const isChosen = (event: AbiEvent): boolean => choices.some(({ version }) => isVersion(event, version));
    const chosen = ambiguous.filter(isChosen);
    const isSettled = (event: AbiEvent): boolean =>
      chosen.some((one) => versionOf(one).length === versionOf(event).length);
    const open = handler.version ? [] : ambiguous.filter((event) => !isSettled(event));
    if (open.length > 0) {
      fail(
        `The source's ABI has ${listOf(open)}, whose logs look alike. Write the one that this contract emits as the ` +
          "first topic, or remove the other from the ABI.",
      );
    }
    if (ambiguousAmong(chosen).length > 0) {
      fail(
        `The source has handlers for ${listOf(ambiguousAmong(chosen))}, whose logs look alike. Give each a source of ` +
          "its own, with the address or the blocks where it is emitted.",
      );
    }
  }
}
