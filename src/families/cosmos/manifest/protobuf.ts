// A project's own .proto files, read by protobufjs.

import protobuf from "protobufjs";

const { Root, Type } = protobuf;
export const { Enum, MapField } = protobuf;
/** The rule by which decoded messages' keys are named. */
export const { camelCase } = protobuf.util;
export type Field = protobuf.Field;
export type Declared = protobuf.Type | protobuf.Enum;

/** protobufjs's own has the key `type_url`, which `registry.decode` does not take. */
const ANY = 'syntax = "proto3"; package google.protobuf; message Any { string type_url = 1; bytes value = 2; }';

export interface ProtoFile {
  /** Empty if it names none. */
  packageName: string;
  imports: string[];
  /** Its messages and enums, with those inside them in `nestedArray`. */
  declared: Declared[];
}

export function declaredIn(namespace: protobuf.NamespaceBase): Declared[] {
  return namespace.nestedArray.filter((each) => each instanceof Type || each instanceof Enum);
}

export function parseProto(text: string, options: protobuf.IParseOptions = {}): ProtoFile {
  const { package: packageName = "", imports = [], root } = protobuf.parse(text, options);
  return { packageName, imports, declared: declaredIn(packageName ? root.define(packageName) : root) };
}

/** One tree of all the files' types, and of Google's well-known ones. A later type replaces an earlier one. */
export function joinProtos(files: ProtoFile[]): protobuf.Root {
  const root = new Root();
  for (const name of ["duration", "timestamp", "empty", "struct", "wrappers", "field_mask"]) {
    const types = Object(protobuf.common.get(`google/protobuf/${name}.proto`)).nested.google.nested.protobuf.nested;
    root.define("google.protobuf", types);
  }
  for (const { packageName, declared } of [parseProto(ANY), ...files]) {
    const namespace = packageName ? root.define(packageName) : root;
    for (const type of declared) {
      const earlier = namespace.get(type.name);
      if (earlier) namespace.remove(earlier);
      namespace.add(type);
    }
  }
  return root;
}
