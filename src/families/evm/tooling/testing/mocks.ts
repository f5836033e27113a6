import {
  decodeFunctionData,
  encodeErrorResult,
  encodeFunctionResult,
  type Hex,
  multicall3Abi,
  parseAbi,
  toFunctionSelector,
} from "viem";
import { ChainloomError } from "../../../../common/errors.js";
import { AGGREGATE3 } from "../../runtime/globals/multicall.js";
import { type Encoder, encodeCall } from "./encoder.js";
import type { CallMock } from "./specs.js";

interface Answer {
  success: boolean;
  returnData: Hex;
}

interface Mock extends Answer {
  address: string | undefined;
  inputPrefix: string;
}

/** Answers handlers' calls from what a test has said. The newest mock that fits wins. */
export class Mocks {
  readonly #calls: Mock[] = [];
  readonly #requests = new Map<string, (params: unknown[]) => unknown>();

  addCall(mock: CallMock, encoder: Encoder): void {
    const { item } = encoder.find("function", mock.function, mock.address);
    const returnData =
      mock.reverts === undefined
        ? encodeFunctionResult({ abi: [item], result: mock.returns as never })
        : encodeErrorResult({ abi: parseAbi(["error Error(string)"]), args: [mock.reverts] });
    this.#calls.push({
      address: mock.address?.toLowerCase(),
      inputPrefix: mock.params ? encodeCall(item, mock.params).toLowerCase() : toFunctionSelector(item),
      success: mock.reverts === undefined,
      returnData,
    });
  }

  addRequest(method: string, answer: (params: unknown[]) => unknown): void {
    this.#requests.set(method, answer);
  }

  async request(method: string, params: unknown[]): Promise<unknown> {
    const answer = this.#requests.get(method);
    if (answer) return answer(params);
    if (method !== "eth_call") throw notMocked(`${method} with ${JSON.stringify(params)}`, "mockRequest");
    const { to, data } = params[0] as { to?: string; data?: Hex };
    const { success, returnData } = this.#call(to, data ?? "0x");
    if (success) return returnData;
    throw Object.assign(new Error("execution reverted"), { meaning: "execution-failed", rpcData: returnData });
  }

  #call(to: string | undefined, data: Hex): Answer {
    const mock = this.#calls.findLast(
      ({ address, inputPrefix }) =>
        (!address || address === to?.toLowerCase()) && data.toLowerCase().startsWith(inputPrefix),
    );
    if (mock) return mock;
    const batch = data.startsWith(AGGREGATE3) ? decodeFunctionData({ abi: multicall3Abi, data }) : undefined;
    if (batch?.functionName !== "aggregate3") throw notMocked(`a call to ${to} with the input ${data}`, "mockCall");
    const result = batch.args[0].map(({ target, callData }) => this.#call(target, callData));
    const returnData = encodeFunctionResult({ abi: multicall3Abi, functionName: "aggregate3", result });
    return { success: true, returnData };
  }
}

function notMocked(what: string, method: string): ChainloomError {
  return new ChainloomError(
    "not-mocked",
    `A handler sent ${what}, which nothing answers. Add it with chain.${method}.`,
  );
}
