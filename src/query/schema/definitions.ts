// Declares types to Pothos by name, since here they come from data and not from TypeScript.

import SchemaBuilder from "@pothos/core";
import { type GraphQLScalarType, GraphQLSchema } from "graphql";
import type { ApiContext, SubscriptionContext } from "../types.js";
import { byAlias, type Resolve, type Source, type Subscribe, TYPE_KEY } from "./resolvers.js";

/** A type is written as in GraphQL: `[Transfer]!`. */
export type InputField = string | { type: string; description?: string; defaultValue?: unknown };
export type InputFields = Record<string, InputField>;

export interface OutputField {
  type: string;
  args?: InputFields;
  description?: string;
  deprecationReason?: string;
  /** By default, the field is picked out of its parent's JSON. */
  resolve?: Resolve;
  subscribe?: Subscribe;
}
export type OutputFields = Record<string, string | OutputField>;

/** Pothos checks types by their names at compile time. One stand-in name of each kind lets all others through. */
interface Types {
  Context: ApiContext & SubscriptionContext;
  Root: Source;
  Objects: { Any: Source };
  Interfaces: { Node: Source };
  Scalars: { AnyScalar: { Input: unknown; Output: unknown } };
}
type Builder = InstanceType<typeof SchemaBuilder<Types>>;

interface Reference {
  type: "AnyScalar";
  required: boolean;
  nullable: boolean;
}

function parseReference(notation: string): Reference {
  const name = notation.replace(/[[\]!]/g, "");
  const required = notation.endsWith("!");
  if (!notation.startsWith("[")) return { type: name, required, nullable: !required } as Reference;
  const items = notation.includes("!]");
  const list = { type: [name], required: { list: required, items }, nullable: { list: !required, items: !items } };
  return list as unknown as Reference;
}

function mapValues<From, To>(record: Record<string, From>, change: (value: From) => To): Record<string, To> {
  const changed: Record<string, To> = {};
  for (const key in record) changed[key] = change(record[key]);
  return changed;
}

export class Definitions {
  readonly #builder: Builder = new SchemaBuilder<Types>({});
  readonly #names = new Set<string>();
  #hasSubscription = false;
  readonly #references = new Map<string, Reference>();

  has(name: string): boolean {
    return this.#names.has(name);
  }

  /** `name`, or if a project has taken that, one like it. */
  spare(name: string): string {
    return this.has(name) ? this.spare(`${name}_`) : name;
  }

  scalar(type: GraphQLScalarType): void {
    this.#builder.addScalarType(this.#claim(type.name) as "AnyScalar", type);
  }

  enum(name: string, values: string[], description?: string): void {
    this.#builder.enumType(this.#claim(name), { values, description });
  }

  input(name: string, fields: InputFields, description?: string): void {
    this.#builder.inputType(this.#claim(name), {
      description,
      fields: (t) => mapValues(fields, (field) => t.field(this.#inputOptions(field))),
    });
  }

  object(name: string, fields: OutputFields, options: { description?: string; isNode?: boolean } = {}): void {
    this.#builder.objectType(this.#claim(name) as "Any", {
      description: options.description,
      interfaces: options.isNode ? ["Node"] : [],
      fields: (t) => mapValues(fields, (field) => t.field(this.#outputOptions(field, t.arg))),
    });
  }

  nodeInterface(fields: OutputFields, description: string): void {
    this.#builder.interfaceType(this.#claim("Node") as "Node", {
      description,
      resolveType: (source) => String(source[TYPE_KEY]),
      fields: (t) => mapValues(fields, (field) => t.field(this.#outputOptions(field, t.arg))),
    });
  }

  subscription(fields: Record<string, Required<Pick<OutputField, "type" | "args" | "subscribe">>>): void {
    this.#hasSubscription = true;
    this.#builder.subscriptionType({
      name: this.#claim(this.spare("Subscription")),
      fields: (t) =>
        mapValues(fields, (field) =>
          t.field({
            ...this.#outputOptions(field, t.arg),
            subscribe: (_root, _args, context, info) => field.subscribe(context, info),
            resolve: (event) => event,
          }),
        ),
    });
  }

  toSchema(): GraphQLSchema {
    const schema = this.#builder.toSchema({ sortSchema: false });
    // Pothos takes any type called Mutation or Subscription for a root, and an entity may have that name.
    const subscription = this.#hasSubscription ? schema.getSubscriptionType() : undefined;
    if (!schema.getMutationType() && subscription === schema.getSubscriptionType()) return schema;
    return new GraphQLSchema({ ...schema.toConfig(), mutation: undefined, subscription });
  }

  #claim(name: string): string {
    this.#names.add(name);
    return name;
  }

  #reference(notation: string): Reference {
    const reference = this.#references.get(notation) ?? parseReference(notation);
    this.#references.set(notation, reference);
    return reference;
  }

  #inputOptions(field: InputField): { type: "AnyScalar"; required: boolean } {
    const { type, required } = this.#reference(typeof field === "string" ? field : field.type);
    return typeof field === "string" ? { type, required } : { ...field, type, required };
  }

  #outputOptions<Argument>(
    field: string | OutputField,
    argument: (options: { type: "AnyScalar"; required: boolean }) => Argument,
  ): Pick<OutputField, "description" | "deprecationReason"> &
    Pick<Reference, "type" | "nullable"> & { args: Record<string, Argument>; resolve: Resolve } {
    const options: OutputField = typeof field === "string" ? { type: field } : field;
    const { description, deprecationReason, args = {}, resolve = byAlias } = options;
    const { type, nullable } = this.#reference(options.type);
    const declared = mapValues(args, (input) => argument(this.#inputOptions(input)));
    return { type, nullable, description, deprecationReason, resolve, args: declared };
  }
}
