import { decodeTxRaw } from "@cosmjs/proto-signing/build/decode.js";
import { messageOf } from "../../../common/errors.js";
import type { Logger } from "../../../common/log.js";
import { shownPath } from "../../../project/text-file.js";
import type { ChainType } from "../manifest/types.js";
import type { Any, Decoded, DecodedTx, Registry } from "./arguments.js";
import { createRegistry } from "./registry.js";

/** The messages whose `msg` is JSON. */
export const HOLDS_JSON = /^\/cosmwasm\.wasm\.v1\.Msg(Execute|Migrate|Instantiate)Contract$/;
const utf8 = new TextDecoder();

export class Decoder {
  readonly registry: Registry = createRegistry();

  /** Registers the project's own types. A type is compiled, and those that it holds are looked up, on first use. */
  async load(chainTypes: ChainType[], logger: Logger): Promise<void> {
    if (chainTypes.length === 0) return;
    const { joinProtos, parseProto } = await import("../manifest/protobuf.js");
    const files = chainTypes.map(({ text }) => parseProto(text));
    const root = joinProtos(files);
    for (const [at, { name, file, messages }] of chainTypes.entries()) {
      const { packageName } = files[at];
      for (const message of messages) {
        const type = root.lookup(packageName ? `${packageName}.${message}` : message);
        if (type) this.registry.register(`/${packageName || name.trim()}.${message}`, type);
        else
          logger.warn(
            `network.chaintypes lists ${message}, which ${shownPath(file)} does not declare. Check its name.`,
          );
      }
    }
  }

  /** Bytes that are no Cosmos SDK transaction give one without messages. */
  transaction(bytes: Uint8Array): DecodedTx {
    try {
      return decodeTxRaw(bytes) as DecodedTx;
    } catch {
      return decodeTxRaw(new Uint8Array()) as DecodedTx;
    }
  }

  message(typeUrl: string, encoded: Any | undefined): Decoded {
    if (!this.registry.lookupType(typeUrl)) {
      throw new Error(`Unregistered type url: ${typeUrl}. List it, with its .proto file, under network.chaintypes.`);
    }
    let decoded: Decoded;
    try {
      if (!encoded) throw new Error("its transaction does not decode");
      decoded = this.registry.decode(encoded);
    } catch (error) {
      const fix = /no such Type/.test(messageOf(error))
        ? "List that type's .proto file under network.chaintypes too."
        : "Check that its .proto file is the one that the chain had at this block.";
      throw new Error(`A ${typeUrl} does not decode: ${messageOf(error)}. ${fix}`, { cause: error });
    }
    if (HOLDS_JSON.test(typeUrl)) decoded.msg = parsedOrSame(decoded.msg);
    return decoded;
  }
}

/** A transaction that failed may hold anything. */
function parsedOrSame(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(utf8.decode(bytes));
  } catch {
    return bytes;
  }
}
