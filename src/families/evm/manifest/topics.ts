// A log handler's topics, turned into hex. A filter that no log of its event could match is refused.

import type { Abi, AbiEvent } from "viem";
import { check } from "../../../project/checking/check.js";
import { type Manifest, type Path, refuseAt } from "../../../project/reading/data.js";
import { ambiguousAmong, choosesVersion, eventsByTopic, isVersion, looksLike, versionOf } from "./event-versions.js";
import { namedValues, oneOrSorted } from "./matching.js";
import { filterShapes } from "./shape.js";
import {
  declarationOf,
  hashSignature,
  type ReadSignature,
  readSignature,
  SignatureError,
  signatureOf,
} from "./signatures.js";
import { fail, hexDigits, type Parameter, padded, WORD_DIGITS, wordOf } from "./topic-values.js";
import type { EventVersion, EvmHandler, LogHandler, TopicFilter } from "./types.js";

const ADDRESS_DIGITS = 40;
const SELECTOR_DIGITS = 8;
const MAX_TOPICS = 4;
const SEVERAL_EVENTS = "For several events, make the first topic a list: topics: [[Mint, Burn]]";

export interface FilterContext {
  manifest: Manifest;
  path: Path;
  abi?: Abi;
}

/** Gives a `SignatureError` of `read` its place in the manifest. */
export function readAt<Value>(manifest: Manifest, path: Path, read: () => Value): Value {
  try {
    return read();
  } catch (error) {
    if (error instanceof SignatureError) refuseAt(manifest, path, error.message);
    throw error;
  }
}

export function readTopics(context: FilterContext): Pick<LogHandler, "topics" | "version" | "anonymous"> {
  const { manifest, abi } = context;
  const path = [...context.path, "topics"];
  const { topics = [] } = check(filterShapes["ethereum/LogHandler"], manifest, context.path);
  // Inside [ ], YAML splits a signature without quotes at its commas.
  if (
    topics.length + Number(Array.isArray(topics[0])) > 1 &&
    [topics[0]].flat().some((item) => item?.includes("(") && !item.includes(")"))
  ) {
    refuseAt(manifest, path, "The signature was split at its commas. Put it in quotes.");
  }
  if (topics.length === 0) return { topics: [] };
  const [first, ...later] = topics;
  function readItems<Value>(at: number, written: (string | null)[], read: (item: string) => Value): Value[] {
    if (written.length === 0)
      refuseAt(manifest, [...path, at], "The list is empty. Add a value, or write null for any.");
    return written.map((item, place) =>
      readAt(manifest, [...path, at, place], () =>
        item && wildcardOf(item) === undefined
          ? read(item)
          : fail("A list holds only values. Write this in place of the list."),
      ),
    );
  }
  const event = readAt(manifest, [...path, 0], () =>
    Array.isArray(first) ? anyOf(readItems(0, first, (item) => readFirstTopic(item, abi))) : readFirstTopic(first, abi),
  );
  if (topics.length > MAX_TOPICS + Number(Boolean(event.anonymous))) {
    refuseAt(manifest, path, `A log has at most ${MAX_TOPICS} topics. ${SEVERAL_EVENTS}`);
  }
  const values = later.map((written, at) =>
    Array.isArray(written)
      ? oneOrSorted(readItems(at + 1, written, (item) => String(readLaterTopic(item, at, event, abi))))
      : readAt(manifest, [...path, at + 1], () => readLaterTopic(written, at, event, abi)),
  );
  if (event.anonymous) {
    const indexed = versionOf(event.anonymous).map((_, at) => values[at] ?? "!null");
    return { topics: indexed, anonymous: declarationOf(event.anonymous) };
  }
  return { topics: [event.topic, ...values], ...(event.version && { version: event.version }) };
}

interface FirstTopic {
  topic: TopicFilter;
  version?: EventVersion;
  /** The ABI's versions of the event that the handler gets. */
  events: AbiEvent[];
  signature?: ReadSignature;
  /** The parameters of each signature in a list. */
  declared?: (readonly Parameter[])[];
  anonymous?: AbiEvent;
}

function anyOf(choices: FirstTopic[]): FirstTopic {
  if (choices.length === 1) return choices[0];
  const particular = choices.find(({ version, anonymous }) => version ?? anonymous);
  if (particular) {
    const kind = particular.anonymous ? "anonymous" : "one version of an event";
    fail(`${listOf(particular.events)} is ${kind}, and cannot be in a list. Give it a handler entry of its own.`);
  }
  const signatures = choices.flatMap(({ signature }) => signature ?? []);
  const events = choices.flatMap((choice) => choice.events);
  // Without an ABI, the signatures say what is indexed.
  const declared = signatures.map(({ inputs }) => inputs);
  return { topic: oneOrSorted(choices.map(({ topic }) => String(topic))), events, declared };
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
  const isNamed = (item: Abi[number]): item is AbiEvent =>
    item.type === "event" && hashSignature(signatureOf(item)) === topic;
  const anonymous = versions.length === 0 ? abi?.find(isNamed) : undefined;
  if (anonymous) return { topic: null, events: [anonymous], anonymous };
  if (versions.length === 0 && signature?.anonymous) {
    fail("An anonymous event is known only by its shape. Give the source an ABI that has it, under options.abi.");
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
    fail(`Only the first topic names the event. ${SEVERAL_EVENTS}`);
  }
  const { events, signature, declared } = first;
  const lists: (readonly Parameter[])[] =
    events.length > 0 ? events.map(({ inputs }) => inputs) : (declared ?? [signature?.inputs ?? []]);
  const parameters = lists.flatMap((inputs) => inputs.filter(({ indexed }) => indexed)[position] ?? []);
  if (events.length > 0 && parameters.length === 0) {
    fail(`No log of ${listOf(events)} has this topic: only indexed parameters get one. Test the value in the handler.`);
  }
  const isOneType = parameters.every(({ type }) => type === parameters[0].type);
  return wildcard ?? wordOf(written, isOneType ? parameters.at(0) : undefined);
}

/** Refuses a handler that would get logs which its source's ABI can read in two ways. */
export function checkEventVersions(handler: EvmHandler, handlers: EvmHandler[], abi: Abi): void {
  if (handler.kind !== "log" || handler.anonymous) return;
  const [first] = handler.topics;
  const events = eventsByTopic(abi);
  for (const topic of namedValues(first) ?? events.keys()) {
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
