// Runs on the handlers' thread, so neither this file nor what it imports may load RPC code.

import type { EvmManifest } from "../families/evm/manifest/types.js";
import type { ChainManifest } from "../project/manifest.js";
import { Sources } from "./plan/sources.js";
import type { SegmentBlock } from "./reader/block.js";
import { HandlerCalls } from "./reader/calls.js";
import { Channel } from "./reader/channel.js";
import { Habits } from "./reader/habits.js";
import { MissingParts } from "./reader/missing-parts.js";
import { ReadSegment } from "./reader/segment.js";
import { Watches } from "./reader/watches.js";
import type { ChainReader, SyncLink } from "./types.js";

export function createChainReader(manifest: ChainManifest, link: SyncLink): ChainReader {
  const sources = new Sources(manifest as EvmManifest);
  const channel = new Channel(link);
  const watches = new Watches(sources, channel);
  const parts = { sources, channel, watches, habits: new Habits(sources, channel), missing: new MissingParts() };
  const calls = new HandlerCalls(sources, channel);
  let current: ReadSegment | undefined;
  return {
    read(packed, after, nextOf = () => undefined) {
      watches.reach(Math.max(after, packed.from - 1));
      // A segment without heights asks whether any child lives on past it.
      if (packed.from > packed.to) watches.send();
      const opened = current?.takeNext(packed);
      current = opened && after < packed.from ? opened : new ReadSegment(parts, packed, after, nextOf);
      return current;
    },
    watch: (template, address, from) => watches.add({ template, address: address?.toLowerCase(), from }),
    request: (method, params, block) => calls.request(method, params, block as SegmentBlock | undefined),
    takeFailure: () => channel.takeFailure(),
  };
}
