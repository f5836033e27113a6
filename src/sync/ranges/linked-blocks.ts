import { LRUCache } from "lru-cache";
import type { Header, HeightRange, PackedBlock } from "../../chain/blocks.js";
import type { DataModel } from "../../chain/model.js";
import type { BlockSource } from "../../chain/sync.js";
import { orphaned } from "../errors.js";
import { emptyBlock, itemTestOf, keepItems, mergeBlocks } from "../payload/blocks.js";
import { memoryOfBlocks } from "../payload/payload.js";
import { type Needs, partsAt } from "../plan/needs.js";
import { retryUntilFound } from "../retry.js";
import { HeadAuditor } from "../verify/head-auditor.js";

/** An unknown hash here is as likely an orphan as a lagging replica, and a new head tells which. */
const QUICK_RETRIES_MS = [0, 0];
const MAX_REMEMBERED_BYTES = 8 * 1024 * 1024;

export interface LinkedOptions {
  signal: AbortSignal;
  /** The blocks are final, so they will not be read again. */
  isLastReading: boolean;
  /** What `readUnverified` gave for a range that begins no later than the chain. */
  unverified?: PackedBlock[];
}

/** Blocks near the head, where an answer counts only for the blocks whose hashes it proves the node to have had. */
export class LinkedBlocks {
  readonly #model: DataModel;
  readonly #source: BlockSource<unknown>;
  readonly #auditor: HeadAuditor | undefined;
  readonly #byHash = new LRUCache<string, { key: string; block: PackedBlock }>({
    maxSize: MAX_REMEMBERED_BYTES,
    sizeCalculation: ({ key, block }) => 256 + key.length + memoryOfBlocks([block]),
  });

  constructor(model: DataModel, source: BlockSource<unknown>) {
    this.#model = model;
    this.#source = source;
    this.#auditor = source.index && new HeadAuditor(source.index);
  }

  /** Blocks are read from an index, which can answer for a range and can trail them. */
  get usesIndex(): boolean {
    return this.#source.index !== undefined;
  }

  /** An answer has turned out to be short, so none of those that are remembered is used again. */
  distrust(): void {
    this.#byHash.clear();
    this.#auditor?.noteMiss();
  }

  /** One node's answer, which may lack blocks at its end or come from another fork. It may need `select`. */
  async readUnverified(
    { filters }: Needs,
    range: HeightRange,
    signal: AbortSignal,
  ): Promise<PackedBlock[] | undefined> {
    if (filters.length === 0) return [];
    return this.#source.index?.readUnverified(this.#model.unite(filters.map((need) => need.filter)), range, signal);
  }

  /** Several needs are asked for with one filter, which can select more than they do. */
  select({ filters }: Needs, blocks: PackedBlock[]): PackedBlock[] {
    if (filters.length <= 1) return blocks;
    return keepItems(
      this.#model,
      blocks,
      itemTestOf(
        this.#model,
        filters.map((need) => need.filter),
      ),
    );
  }

  /** The blocks of a parent-linked chain that have items or that a handler wants. */
  async read(needs: Needs, chain: Header[], options: LinkedOptions): Promise<PackedBlock[]> {
    const found = needs.filters.length > 0 ? await this.#readItems(needs, chain, options) : [];
    const wanted = chain.filter((header) => partsAt(needs, header.height).length > 0);
    return mergeBlocks(this.#model, [found, wanted.map(emptyBlock)]);
  }

  async #readItems(needs: Needs, chain: Header[], options: LinkedOptions): Promise<PackedBlock[]> {
    const { signal, unverified, isLastReading } = options;
    const filters = needs.filters.map((need) => need.filter);
    const [filter, key] = [this.#model.unite(filters), JSON.stringify(filters)];
    const found = chain.map((header) => {
      const remembered = this.#byHash.get(header.hash);
      const holds = remembered?.key === key && (remembered.block.count > 0 || !isLastReading);
      return holds ? remembered.block : undefined;
    });
    const unknown = chain.filter((_, i) => !found[i]).map(({ height }) => height);
    let answer = unverified;
    if (!unverified && unknown.length > 1) {
      answer = await this.readUnverified(needs, { from: unknown[0], to: unknown[unknown.length - 1] }, signal);
    }
    const proven = provenBy(answer ?? [], chain);
    const blocks = await Promise.all(
      chain.map(async (header, i) => {
        const block = found[i] ?? (await this.#readBlock(filter, header, proven.get(header.height), options));
        this.#source.index?.observe(block);
        const timed = { ...block, timeMs: header.timeMs ?? block.timeMs };
        this.#byHash.set(header.hash, { key, block: timed });
        return timed;
      }),
    );
    return this.select(
      needs,
      blocks.filter((block) => block.count > 0),
    );
  }

  /** `proven` comes from a node that had the block. Its index may still have a hole there. */
  async #readBlock(
    filter: unknown,
    header: Header,
    proven: PackedBlock | undefined,
    { signal, isLastReading }: LinkedOptions,
  ): Promise<PackedBlock> {
    if (proven && !isLastReading) return proven;
    const options = { signal, urgent: true, height: header.height };
    const block =
      proven ?? (await retryUntilFound(() => this.#source.read(filter, header, options), signal, QUICK_RETRIES_MS));
    if (block?.hash !== header.hash) throw orphaned(header);
    return (await this.#auditor?.review(filter, block, isLastReading, signal)) ?? block;
  }
}

/**
 * An item with a block's hash shows that the node had that block, and so all before it. The answer says nothing about
 * the blocks after its last item.
 */
function provenBy(answer: readonly PackedBlock[], chain: readonly Header[]): Map<number, PackedBlock> {
  const proven = new Map(chain.map((header) => [header.height, emptyBlock(header)]));
  let through = -1;
  for (const block of answer) {
    if (block.height < chain[0]?.height) continue;
    if (proven.get(block.height)?.hash !== block.hash) break;
    proven.set(block.height, block);
    through = block.height;
  }
  return new Map([...proven].filter(([height]) => height <= through));
}
