import { messageOf } from "../../../common/errors.js";
import { fileAt, type Manifest, placeAt, refuseAt } from "../../../project/reading/data.js";
import { readText } from "../../../project/text-file.js";
import type { NetworkKeys } from "./shape.js";
import type { ChainType } from "./types.js";

export async function readChainTypes(
  written: NonNullable<NetworkKeys["chaintypes"]>,
  manifest: Manifest,
): Promise<ChainType[]> {
  const read: ChainType[] = [];
  for (const [name, { messages }] of Object.entries(written)) {
    const path = ["network", "chaintypes", name, "file"];
    const file = fileAt(manifest, path);
    const text = readText(file, "source file", placeAt(manifest, path));
    const { parseProto } = await import("./protobuf.js");
    try {
      parseProto(text);
    } catch (error) {
      refuseAt(manifest, path, `This is not a .proto file: ${messageOf(error)}. Correct it, or name another.`);
    }
    read.push({ name, file, text, messages });
  }
  return read;
}
