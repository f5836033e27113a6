import type { HeightRange } from "../../chain/blocks.js";
import type { DataModel } from "../../chain/model.js";
import type { Claim, Connection, RangeAdvice, RangeSource } from "../../chain/sync.js";
import { withAnyKey } from "../plan/needs.js";
import type { Plan } from "../plan/plan.js";
import type { Auditor } from "../verify/auditor.js";
import type { BulkRanges } from "./bulk-ranges.js";

export interface SourceRequest extends HeightRange {
  final: boolean;
  signal: AbortSignal;
  /** The answer will be compared with an earlier one. */
  isRepeat: boolean;
}

interface RangeSourcesParts {
  plan: Plan;
  bulk: BulkRanges[];
  rpcRanges: RangeSource<unknown>;
  auditor: Auditor | undefined;
  checkTimes: Connection["checkTimes"];
}

/** Where a range comes from: the first bulk source that has it, or else RPC, whose answer is checked. */
export class RangeSources {
  readonly #parts: RangeSourcesParts;

  constructor(parts: RangeSourcesParts) {
    this.#parts = parts;
  }

  /** `finalFrom` is the range's first height, if the range is final. */
  advise(filter: unknown, finalFrom?: number): RangeAdvice {
    const { bulk, rpcRanges } = this.#parts;
    return (bulk.find((each) => finalFrom !== undefined && each.mayHave(finalFrom)) ?? rpcRanges).advise(filter);
  }

  async read(filter: unknown, { from, to, final, signal, isRepeat }: SourceRequest): Promise<Claim> {
    const { plan, bulk, rpcRanges, auditor, checkTimes } = this.#parts;
    const request = { from, to, signal, partKinds: plan.partKinds };
    for (const source of final ? bulk : []) {
      const claim = await source.read(filter, request);
      if (claim) return claim;
    }
    const claim = await (auditor
      ? auditor.read(filter, { ...request, isRepeat, key: densityKey(plan.model, filter) })
      : rpcRanges.read(filter, request));
    await checkTimes?.(claim.blocks);
    return claim;
  }
}

/** A filter that has gained a few children is taken to find items as often as before. */
function densityKey(model: DataModel, filter: unknown): string {
  const keys = model.keys?.ofFilter(filter) ?? [];
  return `${keys[0]} ${Math.ceil(Math.log2(keys.length))} ${JSON.stringify(withAnyKey(model, filter))}`;
}
