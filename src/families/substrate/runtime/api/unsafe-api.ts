import type { ApiOptions } from "@polkadot/api/types";
import type { RegisteredTypes } from "@polkadot/types/types";
import { loadApi } from "../../polkadot.js";

type Provider = NonNullable<ApiOptions["provider"]>;

/** polkadot.js's whole API, at the head of the chain. Its calls go to the chain's endpoints like any other. */
export async function createUnsafeApi(
  request: (method: string, params: unknown[]) => Promise<unknown>,
  chainTypes: RegisteredTypes,
): Promise<object> {
  const { ApiPromise } = await loadApi();
  const noSubscriptions = (): Promise<never> => Promise.reject(new Error("A handler cannot subscribe."));
  const provider: Provider = {
    hasSubscriptions: false,
    isClonable: false,
    isConnected: true,
    clone: () => provider,
    connect: async () => {},
    disconnect: async () => {},
    on: () => () => {},
    send: <Result>(method: string, params: unknown[]) => request(method, params) as Promise<Result>,
    subscribe: noSubscriptions,
    unsubscribe: noSubscriptions,
  };
  return ApiPromise.create({ ...chainTypes, provider, noInitWarn: true, throwOnConnect: true });
}
