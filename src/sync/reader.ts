// Runs on the handlers' thread, so neither this file nor what it imports may load RPC code.

import type { DataModel } from "../chain/model.js";
import type { ChainManifest } from "../project/manifest.js";
import { SourceIndex } from "./plan/sources.js";
import type { SegmentBlock } from "./reader/block.js";
import { HandlerCalls } from "./reader/calls.js";
import { SyncChannel } from "./reader/channel.js";
import { ChildList } from "./reader/child-list.js";
import { ItemCounts } from "./reader/item-counts.js";
import { MissingParts } from "./reader/missing-parts.js";
import { PrefetchPolicy } from "./reader/prefetch-policy.js";
import { ReadSegment } from "./reader/segment.js";
import type { ChainReader, SyncLink } from "./types.js";

export function createChainReader(model: DataModel, manifest: ChainManifest, link: SyncLink): ChainReader {
  const sources = new SourceIndex(model, manifest);
  const channel = new SyncChannel(link);
  const children = new ChildList(sources, channel);
  const parts = {
    sources,
    channel,
    children,
    prefetch: new PrefetchPolicy(sources, channel),
    missing: new MissingParts(),
    counts: new ItemCounts(sources),
  };
  const calls = new HandlerCalls(sources, channel);
  let current: ReadSegment | undefined;
  return {
    read(packed, after, nextOf = () => undefined) {
      children.reach(Math.max(after, packed.from - 1));
      // With an empty segment, the stream asks for the children so far, to learn whether any outlives the last data
      // source.
      if (packed.from > packed.to) children.send();
      parts.counts.begin(packed, after);
      const opened = current?.takeNext(packed);
      current = opened && after < packed.from ? opened : new ReadSegment(parts, packed, after, nextOf);
      return current;
    },
    watch: (template, key, from) => children.add({ template, key, from }),
    request: (method, params, block) => calls.request(method, params, block as SegmentBlock | undefined),
    tally: (to) => parts.counts.tally(to),
    takeFailure: () => channel.takeFailure(),
  };
}
