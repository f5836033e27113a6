import type { RuntimeContext } from "../../../../chain/runtime.js";

/** How the providers and the client reach the chain. */
export interface ProviderContext extends Pick<RuntimeContext, "chain" | "logger" | "block"> {
  chainId: string;
}
