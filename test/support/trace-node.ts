// The tracing methods of a node that holds a TestChain. Each sender is a smart account: it calls itself, and from there
// the transaction's recipient. Of a transaction that failed, only the top frame shows the error.
import { quantity, type TestChain, word } from "./chain.js";
import { Refusal, type RpcCall } from "./rpc-node.js";

export interface TraceOptions {
  methods: string[];
  /** Each transaction has only its own frame. */
  direct?: boolean;
  /** The limits of one `trace_filter`. The second is silent. */
  maxRange?: number;
  truncateAt?: number;
  /** Whether the index of `trace_filter` has a height. */
  isIndexed?(height: number): boolean;
}

interface FlatTrace {
  action: Record<string, unknown>;
  [field: string]: unknown;
}

export function traceMethods(chain: TestChain, options: TraceOptions) {
  const rendered = new Map<string, { flat: FlatTrace[]; nested: object[] }>();

  function render(height: number) {
    const blockHash = chain.hash(height);
    const known = rendered.get(blockHash);
    if (known) return known;
    const receipts = chain.receipts(height);
    const block = { flat: [] as FlatTrace[], nested: [] as object[] };
    for (const [index, { hash, from, to, input, value }] of chain.transactions(height).entries()) {
      const own = { from, to, input, value, gas: quantity(90_000) };
      const [top, ...inner] = options.direct ? [own] : [{ ...own, to: from, input: "0x" }, own];
      const error = receipts[index].status === "0x0" ? "Reverted" : undefined;
      const result = { gasUsed: quantity(40_000), output: word(1) };
      const place = {
        blockHash,
        blockNumber: height,
        transactionHash: hash,
        transactionPosition: index,
        type: "call",
        result,
      };
      const flat = (call: object) => ({ ...place, action: { ...call, callType: "call" } });
      block.flat.push({ ...flat(top), error, subtraces: inner.length, traceAddress: [] });
      block.flat.push(...inner.map((call) => ({ ...flat(call), subtraces: 0, traceAddress: [0] })));
      const nested = (call: object) => ({ ...call, ...result, type: "CALL" });
      block.nested.push({ txHash: hash, result: { ...nested(top), error, calls: inner.map(nested) } });
    }
    rendered.set(blockHash, block);
    return block;
  }

  function filter({ fromBlock, toBlock, fromAddress, toAddress }: Record<string, string & string[]>) {
    const { maxRange = Number.POSITIVE_INFINITY, isIndexed = () => true, truncateAt } = options;
    const [from, to] = [Number(fromBlock), Math.min(Number(toBlock), chain.head)];
    if (to - from >= maxRange)
      throw new Refusal(-32602, `Block range too large; currently limited to ${maxRange} blocks`);
    const isNamed = ({ action }: FlatTrace) =>
      (fromAddress?.includes(String(action.from)) ?? true) && (toAddress?.includes(String(action.to)) ?? true);
    const heights = Array.from({ length: to - from + 1 }, (_, at) => from + at).filter(isIndexed);
    return heights.flatMap((height) => render(height).flat.filter(isNamed)).slice(0, truncateAt);
  }

  /** As a server's `override`. */
  function answer({ method, params: [first] }: RpcCall): unknown {
    if (!options.methods.includes(method)) return undefined;
    if (method === "trace_filter") return filter(first as Record<string, string & string[]>);
    const height = method.endsWith("Hash") ? chain.locate(String(first))?.height : Number(first);
    if (height === undefined || height > chain.head) throw new Refusal(-32000, "unknown block");
    return render(height)[method === "trace_block" ? "flat" : "nested"];
  }

  return { answer, render };
}
