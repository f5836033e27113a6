// A CometBFT node of any version, over a TestChain's heights, hashes and times.
import { createHash } from "node:crypto";
import { QueryBalanceRequest, QueryBalanceResponse } from "cosmjs-types/cosmos/bank/v1beta1/query.js";
import { TxBody, TxRaw } from "cosmjs-types/cosmos/tx/v1beta1/tx.js";
import type { TestChain } from "../../support/chain.js";
import { Refusal, type RpcCall, type ServerOptions, serveChain } from "../../support/rpc-server.js";

export type Version = "0.34" | "0.37" | "0.38";
export type Event = [type: string, attributes: Record<string, string>];

export interface Message {
  typeUrl: string;
  value: Uint8Array;
  events?: Event[];
}

export interface Tx {
  messages: Message[];
  memo?: string;
  failed?: boolean;
  /** Those of no message. */
  events?: Event[];
  /** In place of what the node would make. */
  bytes?: Uint8Array;
  log?: string;
}

export interface Block {
  txs?: Tx[];
  begin?: Event[];
  end?: Event[];
}

export interface CometOptions extends ServerOptions {
  version?: Version;
  /** Blocks below it are pruned. */
  earliest?: number;
  validators?: number;
  /** Whether the index has a height's transactions. False turns it off. */
  indexes?: false | ((height: number) => boolean);
  /** How `message.action` words a type. */
  actionOf?(typeUrl: string): string;
  balanceOf?(address: string, height: number): number;
}

const base64 = (data: string | Uint8Array) => Buffer.from(data).toString("base64");
const upper = (hash: string) => hash.slice(2).toUpperCase();
const internal = (data: string) => new Refusal(-32603, "Internal error", data);

export const chainIdOf = (chain: TestChain) => `zone-${chain.chainId}`;
export const hashOf = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex").toUpperCase();

export function bytesOf({ bytes, messages, memo }: Tx): Uint8Array {
  const bodyBytes = TxBody.encode(
    TxBody.fromPartial({ messages: messages.map(({ typeUrl, value }) => ({ typeUrl, value })), memo }),
  ).finish();
  return bytes ?? TxRaw.encode(TxRaw.fromPartial({ bodyBytes, signatures: [new Uint8Array(64)] })).finish();
}

export function cometNode(chain: TestChain, blockAt: (height: number) => Block, options: CometOptions = {}) {
  const { version = "0.38", validators = 2, actionOf = (typeUrl: string) => typeUrl } = options;
  const text = version === "0.34" ? (value: string) => base64(value) || null : (value: string) => value;
  const wire = (events: Event[], more = {}) =>
    events.map(([type, attributes]) => ({
      type,
      attributes: Object.entries({ ...attributes, ...more }).map(([key, value]) => ({
        key: text(key),
        value: text(String(value)),
        index: true,
      })),
    }));
  const idOf = (height: number) => {
    const hash = height > 0 ? upper(chain.hash(height)) : "";
    return { hash, parts: { total: 1, hash } };
  };
  const timeOf = (height: number) => new Date(chain.time(height) * 1000).toISOString().replace("Z", "000123Z");

  function header(height: number) {
    const names = "last_commit data validators next_validators consensus app last_results evidence".split(" ");
    return {
      version: { block: "11" },
      chain_id: chainIdOf(chain),
      height: String(height),
      time: timeOf(height),
      last_block_id: idOf(height - 1),
      ...Object.fromEntries(names.map((name) => [`${name}_hash`, idOf(height).hash])),
      proposer_address: "AB".repeat(20),
    };
  }

  function block(height: number) {
    const vote = {
      block_id_flag: 2,
      validator_address: "AB".repeat(20),
      timestamp: timeOf(height),
      signature: base64("s".repeat(64)),
    };
    return {
      block_id: idOf(height),
      block: {
        header: header(height),
        data: { txs: (blockAt(height).txs ?? []).map((tx) => base64(bytesOf(tx))) },
        evidence: { evidence: [] },
        last_commit: {
          height: String(height - 1),
          round: 0,
          block_id: idOf(height - 1),
          signatures: Array(validators).fill(vote),
        },
      },
    };
  }

  /** SDK 0.45 joins a message's events by type, in order of type. */
  function logged(events: Event[]) {
    const plain = events.map(([type, attributes]) => ({
      type,
      attributes: Object.entries(attributes).map(([key, value]) => ({ key, value })),
    }));
    if (version !== "0.34") return plain;
    const types = [...new Set(events.map(([type]) => type))].sort();
    return types.map((type) => ({
      type,
      attributes: plain.filter((each) => each.type === type).flatMap((each) => each.attributes),
    }));
  }

  function result({ messages, failed, events = [], log }: Tx) {
    const lists = (failed ? [] : messages).map(({ typeUrl, events = [] }): Event[] => [
      ["message", { action: actionOf(typeUrl) }],
      ...events,
    ]);
    const logs = lists.map((list, at) => ({
      msg_index: version === "0.34" ? at || undefined : at,
      events: logged(list),
    }));
    return {
      code: failed ? 5 : 0,
      data: failed ? null : base64(Uint8Array.of(18, 0)),
      log: log ?? (failed ? "insufficient funds" : version === "0.38" ? "" : JSON.stringify(logs)),
      gas_wanted: "200000",
      gas_used: "100000",
      events: [
        ...wire(events),
        ...lists.flatMap((list, at) => wire(list, version === "0.38" ? { msg_index: at } : {})),
      ],
      codespace: failed ? "sdk" : "",
    };
  }

  function results(height: number) {
    const { txs = [], begin = [], end = [] } = blockAt(height);
    const own =
      version === "0.38"
        ? { finalize_block_events: [...wire(begin, { mode: "BeginBlock" }), ...wire(end, { mode: "EndBlock" })] }
        : { begin_block_events: wire(begin), end_block_events: end.length > 0 ? wire(end) : null };
    return { height: String(height), txs_results: txs.length > 0 ? txs.map(result) : null, ...own };
  }

  function search({ query, per_page }: Record<string, string>, head: number) {
    const { indexes = () => true } = options;
    if (!indexes) throw internal("transaction indexing is disabled");
    const part = (pattern: RegExp) => pattern.exec(query)?.[1];
    const [action, hash] = [part(/message\.action='(.*?)'/), part(/tx\.hash='(.*?)'/)];
    const found = [];
    for (
      let height = Number(part(/height>?=(\d+)/) ?? 1);
      height <= Math.min(head, Number(part(/height<?=(\d+)/) ?? head));
      height++
    ) {
      for (const [index, tx] of ((indexes(height) && blockAt(height).txs) || []).entries()) {
        if (action && (tx.failed || !tx.messages.some(({ typeUrl }) => actionOf(typeUrl) === action))) continue;
        const bytes = bytesOf(tx);
        if (!hash || hash === hashOf(bytes))
          found.push({ hash: hashOf(bytes), height: String(height), index, tx: base64(bytes), tx_result: result(tx) });
      }
    }
    return { txs: found.slice(0, Number(per_page ?? 30)), total_count: String(found.length) };
  }

  function query({ path, data, height }: Record<string, string>, head: number) {
    const at = Number(height) || head;
    const reply = (code: number, log: string, value?: Uint8Array) => ({
      response: { code, log, value: value ? base64(value) : null, height: String(at) },
    });
    if (at > head) return reply(26, "cannot query with height in the future; please provide a valid height");
    if (path !== "/cosmos.bank.v1beta1.Query/Balance") return reply(6, "unknown query path: unknown request");
    const { address, denom } = QueryBalanceRequest.decode(Buffer.from(data, "hex"));
    const amount = String(options.balanceOf?.(address, at) ?? at);
    return reply(0, "", QueryBalanceResponse.encode({ balance: { denom, amount } }).finish());
  }

  function answer(call: RpcCall, head: number): unknown {
    const params = call.params as unknown as Record<string, string>;
    const { earliest = 1 } = options;
    if (["height", "minHeight", "maxHeight"].some((name) => typeof params[name] === "number")) {
      throw new Refusal(-32602, "Invalid params", "invalid 64-bit integer encoding, expected string");
    }
    function held(): number {
      const height = Number(params.height ?? head);
      if (height < 1) throw internal(`height must be greater than 0, but got ${height}`);
      if (height > head)
        throw internal(`height ${height} must be less than or equal to the current blockchain height ${head}`);
      if (height < earliest) throw internal(`height ${height} is not available, lowest height is ${earliest}`);
      return height;
    }
    switch (call.method) {
      case "status":
        return status(head, earliest);
      case "block":
        return block(held());
      case "block_results":
        return results(held());
      case "blockchain": {
        const max = Math.min(Number(params.maxHeight), head);
        const min = Math.max(Number(params.minHeight), earliest, max - 19);
        if (min > max) throw internal(`min height ${min} can't be greater than max height ${max}`);
        const meta = (at: number) => ({
          block_id: idOf(at),
          header: header(at),
          num_txs: String(blockAt(at).txs?.length ?? 0),
        });
        return {
          last_height: String(head),
          block_metas: Array.from({ length: max - min + 1 }, (_, i) => meta(max - i)),
        };
      }
      case "tx_search":
        return search(params, head);
      case "abci_query":
        return query(params, head);
      case "validators": {
        const one = {
          address: "AB".repeat(20),
          pub_key: { type: "tendermint/PubKeyEd25519", value: base64("key") },
          voting_power: "10",
        };
        const size = Number(params.per_page ?? 30);
        const count = Math.min(size, validators - (Number(params.page ?? 1) - 1) * size);
        return {
          block_height: String(held()),
          validators: Array(count).fill(one),
          count: String(count),
          total: String(validators),
        };
      }
      default:
        throw new Refusal(-32601, "Method not found");
    }
  }

  function status(head: number, earliest: number) {
    const end = (name: string, height: number) => ({
      [`${name}_block_hash`]: idOf(height).hash,
      [`${name}_app_hash`]: idOf(height).hash,
      [`${name}_block_height`]: String(height),
      [`${name}_block_time`]: timeOf(height),
    });
    const address = "AB".repeat(20);
    return {
      node_info: {
        protocol_version: { p2p: "8", block: "11", app: "0" },
        ...{
          id: address,
          listen_addr: "tcp://127.0.0.1:26656",
          channels: "40",
          moniker: "test",
          other: { tx_index: "on" },
        },
        network: chainIdOf(chain),
        version: `${version}.9`,
      },
      sync_info: { ...end("latest", head), ...end("earliest", earliest), catching_up: false },
      validator_info: {
        address,
        pub_key: { type: "tendermint/PubKeyEd25519", value: base64("key") },
        voting_power: "0",
      },
    };
  }

  const push = (id: unknown) => ({
    id,
    result: { data: { type: "tendermint/event/NewBlock", value: block(chain.head) } },
  });
  return { block, results, answer, subscribe: "subscribe", push };
}

export function serveComet(chain: TestChain, blockAt: (height: number) => Block, options: CometOptions = {}) {
  return serveChain(chain, Object.assign(options, { protocol: cometNode(chain, blockAt, options) }));
}
