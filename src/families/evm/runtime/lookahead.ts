import type { EventKeys, Lookahead } from "../../../store/types.js";
import type { SegmentAhead } from "../../../sync/types.js";
import { logsOf } from "../sync/items.js";
import type { ChainItem, ChainLog } from "../sync/types.js";
import { checksumAddress } from "./abi/keccak.js";
import type { Sources, Target } from "./sources.js";
import type { BlockWalk } from "./walk.js";

const MAX_LOGS_AHEAD = 2000;
const MAX_DATA_WORDS = 8;
/** Twelve zero bytes, and then more digits than an amount has. */
const LIKELY_ADDRESS = /^0x0{24}(?!0{8})/;

/** The keys of the logs above block `after` that the handler of this name will get. */
export function upcomingLogs(
  name: string,
  after: number,
  { sources, segment, walk }: { sources: Sources; segment: SegmentAhead<ChainItem>; walk: BlockWalk },
): ReturnType<Lookahead["upcoming"]> {
  const upcoming = { events: [] as EventKeys[], through: after };
  let seen = 0;
  function add(height: number, logs: readonly ChainLog[]): void {
    for (const log of logs) {
      const target = sources.matchLog(log, height, 0).find(({ handler }) => handler.spec.name === name);
      if (target) upcoming.events.push(new LogKeys(log, height, target));
    }
    seen += logs.length;
    upcoming.through = height;
  }
  if (walk.block.height > after) add(walk.block.height, walk.logsFromHere());
  for (const block of segment.comingAbove(after)) {
    if (seen >= MAX_LOGS_AHEAD) break;
    add(block.height, logsOf(block.items));
  }
  return upcoming;
}

type KeyOfLog = (log: ChainLog, height: number) => string;

const OWN_KEYS: KeyOfLog[] = [
  ({ address }) => address,
  ({ address }) => checksumAddress(address),
  ({ transactionHash }) => transactionHash,
  ({ logIndex }) => String(logIndex),
  (_, height) => String(height),
];

/** As an address, as a decimal, and as handlers are given it: checksummed, or as 32 bytes. */
const FORMS: ((value: string) => string)[] = [
  (value) => `0x${value.slice(26)}`,
  (value) => BigInt(value).toString(),
  (value) => (LIKELY_ADDRESS.test(value) ? checksumAddress(value) : value),
];

/** The log's own keys, and then each later topic and static word of the data in each of its forms. */
export class LogKeys implements EventKeys {
  readonly length: number;
  readonly #log: ChainLog;
  readonly #height: number;

  constructor(log: ChainLog, height: number, { contract }: Target) {
    const dataWords = Math.min(contract.headWords(log.topics) ?? (log.data.length - 2) >> 6, MAX_DATA_WORDS);
    this.length = OWN_KEYS.length + FORMS.length * (Math.max(0, log.topics.length - 1) + dataWords);
    this.#log = log;
    this.#height = height;
  }

  at(position: number): string | undefined {
    if (position < OWN_KEYS.length) return OWN_KEYS[position](this.#log, this.#height);
    if (position >= this.length) return undefined;
    const { topics, data } = this.#log;
    const at = position - OWN_KEYS.length;
    const place = 1 + Math.floor(at / FORMS.length);
    const start = 2 + 64 * (place - Math.max(1, topics.length));
    return FORMS[at % FORMS.length](topics[place] ?? `0x${data.slice(start, start + 64).padEnd(64, "0")}`);
  }
}
