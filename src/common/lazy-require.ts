import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

/** Loads a library on first use, and synchronously, for code that cannot wait. */
export function lazyRequire<Library>(name: string): () => Library {
  let library: Library | undefined;
  return () => {
    library ??= require(name) as Library;
    return library;
  };
}
