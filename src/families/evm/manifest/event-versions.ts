// Events that share a signature and differ in what is indexed. A log shows only how many parameters are indexed, so
// between versions with the same number, a filter has to choose.

import type { Abi, AbiEvent } from "viem";
import { hashSignature, signatureOf } from "./signatures.js";
import type { EventVersion, EvmHandler, LogHandler } from "./types.js";

const versionsByAbi = new WeakMap<Abi, Map<string, AbiEvent[]>>();

export function versionOf({ inputs }: { inputs: readonly { indexed?: boolean }[] }): EventVersion {
  return inputs.flatMap(({ indexed }, at) => (indexed ? [at] : []));
}

export function isVersion(event: AbiEvent, version: EventVersion): boolean {
  return versionOf(event).join() === version.join();
}

/** Whether a log of one would also decode as the other, with its values in the wrong places. */
export function looksLike(event: AbiEvent, version: EventVersion): boolean {
  return versionOf(event).length === version.length && !isVersion(event, version);
}

/** The distinct versions of each event that is not anonymous, by first topic, in the ABI's order. */
export function eventsByTopic(abi: Abi): Map<string, AbiEvent[]> {
  const known = versionsByAbi.get(abi);
  if (known) return known;
  const events = new Map<string, AbiEvent[]>();
  for (const item of abi) {
    if (item.type !== "event" || item.anonymous) continue;
    const topic = hashSignature(signatureOf(item));
    const versions = events.get(topic) ?? [];
    if (!versions.some((other) => isVersion(other, versionOf(item)))) events.set(topic, [...versions, item]);
  }
  versionsByAbi.set(abi, events);
  return events;
}

/** Those of an event's versions that no log can tell from another one. */
export function ambiguousAmong(versions: AbiEvent[]): AbiEvent[] {
  return versions.filter((event) => versions.some((other) => looksLike(other, versionOf(event))));
}

export function choosesVersion(handler: EvmHandler): handler is LogHandler & { version: EventVersion } {
  return handler.kind === "log" && handler.version !== undefined;
}

/**
 * The ABI that decodes for one of a source's handlers. It lacks the versions that the handler's own filter rules out,
 * and those that look like one which another filter of the source has chosen.
 */
export function abiForHandler(abi: Abi, handler: EvmHandler, handlers: EvmHandler[]): Abi {
  const choosers = handlers.filter(choosesVersion);
  if (choosers.length === 0) return abi;
  return abi.filter((item) => {
    if (item.type !== "event") return true;
    const topic = hashSignature(signatureOf(item));
    return !choosers.some(
      ({ key, topics, version }) =>
        topics[0] === topic && (key === handler.key ? !isVersion(item, version) : looksLike(item, version)),
    );
  });
}
