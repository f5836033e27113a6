// A test chain's transfers as bank sends on a Cosmos chain, in blocks with all else that a real one has.
import { MsgSend } from "cosmjs-types/cosmos/bank/v1beta1/tx.js";
import { type Block, cometNode, type Event } from "../test/families/cosmos/node.js";
import { accountAddress, type TestChain } from "../test/support/chain.js";
import type { Protocol } from "../test/support/rpc-server.js";

const VALIDATORS = 50;
const FEE_COLLECTOR = accountAddress(1e9);

function payment(sender: string, recipient: string, value: bigint): Event[] {
  const amount = `${value}stake`;
  return [
    ["coin_spent", { spender: sender, amount }],
    ["coin_received", { receiver: recipient, amount }],
    ["transfer", { recipient, sender, amount }],
    ["message", { sender }],
  ];
}

function blockAt(chain: TestChain, height: number): Block {
  const rewards = Array.from({ length: 2 * VALIDATORS }, (_, at): Event => {
    return [
      at % 2 ? "rewards" : "commission",
      { amount: `${height}.${"0".repeat(18)}stake`, validator: accountAddress(at >> 1) },
    ];
  });
  const txs = chain.transfers(height, height).map(({ from, to, value, transactionHash }) => {
    const send = { fromAddress: from, toAddress: to, amount: [{ denom: "stake", amount: String(value) }] };
    const events: Event[] = [
      ...payment(from, FEE_COLLECTOR, 500n),
      ["tx", { fee: "500stake", fee_payer: from }],
      ["tx", { acc_seq: `${from}/${height}` }],
      ["tx", { signature: transactionHash }],
    ];
    const message = {
      typeUrl: MsgSend.typeUrl,
      value: MsgSend.encode(send).finish(),
      events: payment(from, to, value),
    };
    return { messages: [message], memo: transactionHash, events };
  });
  return { txs, begin: rewards };
}

/** Blocks are made before the clock starts, so that the server costs little. */
export function cosmosProtocol(chain: TestChain): Protocol {
  const blocks = Array.from({ length: chain.head + 1 }, (_, height) => blockAt(chain, height));
  const node = cometNode(chain, (height) => blocks[height], { validators: VALIDATORS });
  const ready: Record<string, unknown[]> = {
    block: blocks.map((_, height) => node.block(height)),
    block_results: blocks.map((_, height) => node.results(height)),
  };
  return {
    ...node,
    answer: (call, head) => ready[call.method]?.[Number(Object(call.params).height)] ?? node.answer(call, head),
  };
}
