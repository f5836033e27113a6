import type { BlockAccess, BlockPlace, HeldPart, PartName } from "../../../../chain/blocks.js";
import type { Connection } from "../../../../chain/sync.js";
import type { TestEndpoint } from "../../../../chain/tooling.js";
import { ChainloomError } from "../../../../common/errors.js";
import { sourcesOf } from "../../../../project/manifest.js";
import type { Params } from "../../../../rpc/dialect.js";
import { ParsedPart } from "../../../../sync/payload/payload.js";
import { wholeBlockOf } from "../../../../tooling/testing/whole-block.js";
import type { SubstrateManifest } from "../../manifest/types.js";
import { type Filter, model } from "../../model.js";
import { BODY_PART, EVENTS_PART, RUNTIME_PART } from "../../protocol.js";

/** A node waits for an endpoint for as long as it takes. A test run must end. */
const OPTIONS = { attempts: 10 };

/** Reads blocks with all that a handler could ask of them. */
export class WholeBlocks implements TestEndpoint {
  readonly #connection: Connection<Filter>;
  readonly #manifest: SubstrateManifest;

  constructor(connection: Connection<Filter>, manifest: SubstrateManifest) {
    this.#connection = connection;
    this.#manifest = manifest;
  }

  isAnswer(error: unknown): boolean {
    return Object(error).meaning === "execution-failed";
  }

  async request(method: string, params: Params, at?: BlockAccess): Promise<unknown> {
    const block = at && { height: at.height, hash: at.hash, final: true };
    const { outcome } = await this.#connection.calls.call({ method, params, block }, OPTIONS);
    if ("result" in outcome) return outcome.result;
    throw Object.assign(new Error(outcome.failure.message), outcome.failure, { meaning: "execution-failed" });
  }

  async read(place: BlockPlace): Promise<BlockAccess> {
    const filter = model.unite(sourcesOf([this.#manifest]).flatMap(model.filtersOf));
    const packed = await this.#connection.blocks.read(filter, place, OPTIONS);
    const fetched =
      packed && (await this.#connection.parts.read(packed, [RUNTIME_PART, BODY_PART, EVENTS_PART], OPTIONS));
    if (!packed || !fetched) {
      throw new ChainloomError(
        "bad-test",
        `The endpoint of chain ${this.#manifest.chainId} has no block ${place.height}.`,
      );
    }
    const parts = new Map(fetched.parts.map((part) => [part.kind, new ParsedPart(part)]));
    const held = ({ kind }: PartName): HeldPart => parts.get(kind) as HeldPart;
    return wholeBlockOf(packed, model.unpack(packed), held);
  }
}
