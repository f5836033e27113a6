// A chain on which a factory creates children, which emit in their creation block and long after it.
import { accountAddress, type BlockContents, type TestChain, word } from "../support/chain.js";
import { type Follower, logHandler, logKey, type Setup, source, template } from "./harness.js";

const FACTORY = accountAddress(1e8);
export const STRANGER = accountAddress(1e8 + 1);
const CREATED = word(0xc4ea7ed);
export const SWAP = word(0x54a9);

export const childOf = (index: number) => accountAddress(1e6 + index);

/** With `announced` off, a log gives only the number from which its child's address is worked out. */
export function factoryContents({ perBlock = 1, announced = true, strangers = 1 } = {}): BlockContents {
  return (height, { fork, random }) => {
    const created = Array.from({ length: perBlock }, (_, i) => (height + fork) * perBlock + i);
    const logs = created.flatMap((index) => [
      { address: FACTORY, topics: [CREATED, word(index)], data: word(announced ? childOf(index) : 0) },
      { address: childOf(index), topics: [SWAP] },
    ]);
    logs.push({ address: childOf(Math.floor(random() * height * perBlock)), topics: [SWAP] });
    for (let i = 0; i < strangers; i++) logs.push({ address: STRANGER, topics: [SWAP] });
    return [{ logs }];
  };
}

/** Each of the first blocks creates a child. After them the children take turns to fill a block with logs. */
export function busyChildren({ children = 2, announced = true, perBlock = 100 } = {}): BlockContents {
  const creations = factoryContents({ announced });
  return (height, tools) =>
    height <= children
      ? creations(height, tools)
      : [{ logs: Array(perBlock).fill({ address: childOf(1 + (height % children)), topics: [SWAP] }) }];
}

export function factorySetup(endBlock?: number): Setup {
  return {
    manifest: {
      dataSources: [source({ address: FACTORY, endBlock, handlers: [logHandler(CREATED)] })],
      templates: [template("Child", [logHandler(SWAP, 1)], { endBlock })],
    },
    async onBlock(block, segment, reader) {
      for (const log of block.logs.filter(({ address }) => address === FACTORY)) {
        reader.watch("Child", childOf(Number(log.topics[1])), block.height);
        await segment.complete();
        if (!block.logs.includes(log)) throw new Error("A log is no longer the same object.");
      }
    },
  };
}

/** The logs of the factory and of the children that it had created by then, from any list of blocks. */
function familyLogs(blocks: { hash: string; logs: readonly Parameters<typeof logKey>[1][] }[]): string[] {
  const family = new Set([FACTORY]);
  return blocks.flatMap(({ hash, logs }) => {
    for (const log of logs) if (log.address === FACTORY) family.add(childOf(Number(log.topics[1])));
    return logs.filter((log) => family.has(log.address)).map((log) => logKey(hash, log));
  });
}

export const deliveredFamily = (run: Follower) => familyLogs(run.blocks);

export function canonicalFamily(chain: TestChain, to = chain.head): string[] {
  return familyLogs(Array.from({ length: to }, (_, i) => ({ hash: chain.hash(i + 1), logs: chain.logs(i + 1) })));
}
