import type { GraphQLSchema } from "graphql";
import { LRUCache } from "lru-cache";
import type { Limits } from "../settings.js";
import type { Variables } from "../types.js";
import { type CheckedDocument, checkDocument } from "./document.js";
import { fits, liftedValues, newTemplate, outlineOf, type Template, widen } from "./literals.js";

/** A document that means the same as some text, given these values of its extra variables. */
export interface Equivalent {
  document: CheckedDocument;
  /** As the client wrote it, for its own variables. */
  original: CheckedDocument;
  lifted?: Variables;
}

const MAX_ENTRIES = 1_000;
/** A syntax tree takes about a hundred times the memory of its text. */
const MAX_TEXT = 500_000;

export function textCache<Value extends object>(): LRUCache<string, Value> {
  return new LRUCache({ max: MAX_ENTRIES, maxSize: MAX_TEXT, sizeCalculation: (_value, text) => text.length + 1 });
}

/** The documents of one schema, each checked once. */
export class Documents {
  readonly #byText = textCache<Equivalent>();
  readonly #byOutline = textCache<Template>();
  readonly #schema: GraphQLSchema;
  readonly #limits: Limits;

  constructor(schema: GraphQLSchema, limits: Limits) {
    this.#schema = schema;
    this.#limits = limits;
  }

  /** The document of this very text, whose errors point at the right places. */
  exact(text: string): Equivalent {
    let known = this.#byText.get(text);
    if (!known) {
      const document = checkDocument(text, this.#schema, this.#limits);
      known = { document, original: document };
      this.#byText.set(text, known);
    }
    return known;
  }

  /** Spares parsing if a text that differs only in its literals has been seen. */
  equivalent(text: string): Equivalent {
    const known = this.#byText.get(text);
    if (known) return known;
    const outline = outlineOf(text);
    if (!outline) return this.exact(text);

    let template = this.#byOutline.get(outline.key);
    if (!template) {
      const exact = this.exact(text);
      this.#byOutline.set(outline.key, newTemplate(exact.document, outline));
      return exact;
    }
    if (!fits(template, outline)) {
      template = widen(template, outline, this.#schema);
      if (!template) return this.exact(text);
      this.#byOutline.set(outline.key, template);
    }
    const lifted = liftedValues(template, outline);
    return lifted ? { document: template.document, original: template.original, lifted } : this.exact(text);
  }
}
