// Names and text from a schema, a manifest or an ABI enter generated code only through these functions.

export function quote(text: string): string {
  return JSON.stringify(text);
}

export function identifier(text: string): string {
  return text.replace(/[^\p{ID_Continue}$]/gu, "_").replace(/^(?![\p{ID_Start}$_])/u, "_");
}

export function propertyKey(name: string): string {
  return identifier(name) === name && name !== "new" ? name : quote(name);
}

export function capitalise(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1);
}

export function docComment(text: string | undefined): string[] {
  return text ? [`/** ${text.trim().replaceAll("*/", "*\\/").replace(/\s+/g, " ")} */`] : [];
}

export function indent(lines: string[]): string[] {
  return lines.map((line) => line && `  ${line}`);
}

export function block(opening: string, lines: string[], closing = "}"): string[] {
  return [`${opening} {`, ...indent(lines), closing];
}

/** Hands out names, adding `_` to one that is already taken. */
export function createNamer(...reserved: string[]): (wanted: string) => string {
  const taken = new Set(reserved);
  return (wanted) => {
    let name = identifier(wanted);
    while (taken.has(name)) name += "_";
    taken.add(name);
    return name;
  };
}

/** Windows keeps these names for its devices, whatever the extension. */
const DEVICE_NAME = /^(con|prn|aux|nul|com\d|lpt\d)$/i;

/** Like `createNamer`, for the files of one folder. macOS and Windows do not tell files apart by letter case. */
export function createFileNamer(...reserved: string[]): (wanted: string) => string {
  const taken = new Set(reserved);
  return (wanted) => {
    let name = wanted;
    while (taken.has(name.toLowerCase()) || DEVICE_NAME.test(name)) name += "_";
    taken.add(name.toLowerCase());
    return name;
  };
}

/** Names for the parameters of one function. */
export function createParameterNamer(): (wanted: string) => string {
  return createNamer(...RESERVED_WORDS);
}

const RESERVED_WORDS = `arguments await break case catch class const continue debugger default delete do else enum eval
  export extends false finally for function if implements import in instanceof interface let new null overrides package
  private protected public return static super switch this throw true try typeof undefined var void while with yield`.split(
  /\s+/,
);
