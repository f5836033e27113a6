import { describe, expect, test } from "vitest";
import { dialect } from "../../src/families/evm/sync/dialect.js";
import { classify } from "../../src/rpc/classify.js";

const node = { name: "node", dialect };

function read(message: string, { method = "eth_getLogs", status = 200, code = -32000, params = [] as unknown[] } = {}) {
  return classify(node, { method, params }, { status, error: { code, message } });
}

describe("the meaning of a refusal", () => {
  test.each([
    ["range-too-wide", "Your plan allows a block span of at most 2,500"],
    ["range-too-wide", "cannot scan more than 3k blocks in one query"],
    ["range-too-wide", "toBlock - fromBlock must be less than 900"],
    ["range-too-wide", "Free accounts are limited to a 50 block window; upgrade for more credits"],
    ["too-many-results", "this filter yields over 5000 logs"],
    ["too-many-results", "Result set too large, narrow the range"],
    ["response-too-large", "the reply would exceed 25MB"],
    ["too-many-addresses", "a filter may name at most 20 addresses"],
    ["rate-limited", "Throttled: 15 calls per second on this plan"],
    ["rate-limited", "You are sending too many requests"],
    ["quota-exhausted", "This month's quota is used up"],
    ["quota-exhausted", "your account is out of credits"],
    ["quota-exhausted", "Daily limit reached, you are rate limited until midnight"],
    ["unauthorized", "The API key has been revoked"],
    ["block-not-yet-known", "toBlock is greater than the latest block"],
    ["block-not-yet-known", "block 0x1f does not exist"],
    ["history-pruned", "blocks below 900000 were pruned"],
    ["history-pruned", "this call needs an archive plan"],
    ["method-unsupported", "eth_getLogs is disabled on this gateway"],
    ["batch-refused", "Batches may hold up to 10 calls"],
    ["batch-refused", "too many requests in one batch"],
    ["timeout", "the query ran past its deadline"],
    ["timeout", "response time limit exceeded"],
    ["server-error", "upstream temporarily unavailable"],
    ["unknown", "computer says no"],
  ])("is %s for: %s", (meaning, message) => {
    expect(read(message).meaning).toBe(meaning);
  });

  test.each([
    [401, "unauthorized"],
    [402, "quota-exhausted"],
    [413, "response-too-large"],
    [429, "rate-limited"],
    [503, "server-error"],
    [504, "timeout"],
    [418, "unknown"],
  ])("falls back on HTTP status %i", (status, meaning) => {
    expect(classify(node, { method: "eth_getLogs", params: [] }, { status, error: "<p>no</p>" }).meaning).toBe(meaning);
  });

  test("is read from the words before the status", () => {
    expect(read("the block range is too wide", { status: 429 }).meaning).toBe("range-too-wide");
    expect(read("method not allowed for this key", { status: 403 }).meaning).toBe("method-unsupported");
  });

  test("is not taken from words that a contract chose", () => {
    const error = { code: 3, message: "execution reverted: daily quota exceeded, retry in 9s", data: "0x1234" };
    expect(classify(node, { method: "eth_call", params: [] }, { status: 200, error })).toMatchObject({
      meaning: "execution-failed",
      rpcCode: 3,
      rpcData: "0x1234",
    });
  });

  test("depends on the tag in the call, unless the failure is a passing one", () => {
    const call = { method: "eth_getBlockByNumber", params: ["finalized", false] };
    expect(read("no such block", call).meaning).toBe("tag-unsupported");
    expect(read("slow down", call).meaning).toBe("rate-limited");
  });

  test.each([
    ["execution-failed", "stack limit reached 1024 (1023)"],
    ["execution-failed", "gas uint64 overflow"],
    ["execution-failed", "max call depth exceeded"],
    ["execution-failed", "invalid opcode: INVALID"],
    ["execution-failed", "EVM error: OpcodeNotFound"],
    ["execution-failed", "out of gas: gas required exceeds: 50000000"],
    ["execution-failed", "Transaction processing could not be completed due to an exception (Out of bounds)"],
    ["execution-failed", "VM execution error.", { data: "StaticCallViolation" }],
    ["execution-failed", "VM execution error.", { data: "Reverted 0x7a933234" }],
    ["execution-failed", "insufficient funds for transfer", { value: "0x1" }],
    ["method-unsupported", "insufficient funds for gas * price + value: have 1 want 2"],
    ["quota-exhausted", "Insufficient balance. Top up", { status: 402 }],
    ["rate-limited", "insufficient funds, top up", { status: 429 }],
    ["server-error", "execution reverted", { status: 502 }],
    ["server-error", "Revm error: database error"],
    ["timeout", "execution aborted (timeout = 5s)"],
    ["history-pruned", "VM execution error.", { data: "MissingTrieNodeException" }],
    ["history-pruned", "bad tipset height: lookbacks of more than 24h0m0s are disallowed"],
    ["block-not-yet-known", "no data", { data: { headers: { "x-ratelimit-remaining": "9" }, why: "unknown block" } }],
    ["unknown", "VM execution error."],
  ])("of a contract call is %s for: %s", (meaning, message, { status = 200, data, value } = {}) => {
    const call = { method: "eth_call", params: [{ value }, "0x1"] };
    expect(classify(node, call, { status, error: { code: -32000, message, data } }).meaning).toBe(meaning);
  });

  test("is found in the data too", () => {
    const error = { code: -32602, message: "bad params", data: { why: "span is over the maximum of 750" } };
    const refusal = classify(node, { method: "eth_getLogs", params: [] }, { status: 200, error });
    expect(refusal).toMatchObject({ meaning: "range-too-wide", hint: { blocks: 750 } });
  });
});

test.each([
  ["Your plan allows a block span of at most 2,500", { blocks: 2500 }],
  ["cannot scan more than 3k blocks in one query", { blocks: 3000 }],
  ["range of 80000 blocks is over the limit of 4000", { blocks: 4000 }],
  ["range too wide, see https://example.com/limits/v2", { blocks: undefined }],
  ["over 5000 logs; try [0x10, 0x1f] instead", { blocks: 16, limit: 5000 }],
  ["too many results, retry with 100-149", { blocks: 50 }],
  ["Batches may hold up to 10 calls", { limit: 10 }],
  ["slow down and try again in 250ms", { waitMs: 250 }],
])("finds the hint in: %s", (message, hint) => {
  expect(read(message).hint).toMatchObject(hint);
});

test("reads Retry-After as seconds or as a date", () => {
  const wait = (retryAfter: string) =>
    classify(node, { method: "eth_call", params: [] }, { status: 429, retryAfter, error: "" }).hint.waitMs;
  expect(wait("3")).toBe(3000);
  expect(wait(new Date(Date.now() + 3_600_000).toUTCString())).toBeGreaterThan(3_000_000);
  expect(wait("soon")).toBeUndefined();
});

test("quotes only the start of a long page, on one line", () => {
  const page = `<html>\n<h1>Oops</h1>${"\u001b[31m x".repeat(100_000)}`;
  const { message } = classify(node, { method: "eth_call", params: [] }, { status: 500, error: page });
  expect(message).toMatch(/^node failed on eth_call \(HTTP 500 Oops [ -~]{0,300}\)$/);
});
