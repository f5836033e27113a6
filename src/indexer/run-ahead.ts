import { log } from "../common/log.js";
import { Effects } from "../mapping/effects/effects.js";
import type { RunAhead } from "../mapping/effects/run-ahead.js";
import type { BlockOrder } from "./block-order.js";
import type { CallWatch } from "./call-watch.js";
import type { ChainRunner } from "./chain-runner.js";
import type { Feeds } from "./feeds.js";
import type { RemoteHost } from "./host.js";

export function createEffects(host: RemoteHost): Effects {
  return new Effects(log, {
    read: (keys) => host.call("readEffects", [keys]),
    write: (rows) => host.call("writeEffects", [rows]),
  });
}

/** Runs the blocks at hand only to start their effects, and waits for those. The batch must then be discarded. */
export async function runAhead(
  run: RunAhead,
  chains: ChainRunner[],
  feeds: Feeds,
  order: BlockOrder<ChainRunner>,
  watch: CallWatch,
  canGoOn: boolean,
): Promise<void> {
  try {
    while (canGoOn && run.wantsMore) {
      await feeds.advance();
      const chain = order.next();
      if (!chain) break;
      const hasFailed = await chain.runBlock().then(
        () => false,
        () => true,
      );
      if (hasFailed) break;
    }
  } finally {
    // The wait counts as a handler call, so that it is reported and has a time limit.
    watch.enterCall(watch.lastCall().handlerKey);
    await run.end(() => Promise.all(chains.map(({ mapping }) => mapping.settle())));
    watch.leaveBlock();
    // A request that is really needed will be made again.
    for (const { reader } of chains) reader.takeFailure();
  }
}
