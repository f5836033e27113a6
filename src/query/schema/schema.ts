// The whole schema, and its root types.

import type { GraphQLSchema } from "graphql";
import type { Layout } from "../../database/types.js";
import type { ApiTable } from "../../project/api/catalog.js";
import { ROOT_NODE_ID } from "../sql/operation.js";
import type { ApiSettings } from "../types.js";
import { Definitions, type OutputFields } from "./definitions.js";
import { defineEntity, listArguments, pointArguments } from "./entity-types.js";
import type { Resolvers } from "./resolvers.js";
import { defineSharedTypes, valueType } from "./shared-types.js";

function queryFields(layout: Layout, tables: ApiTable[], { root: resolve, node }: Resolvers): OutputFields {
  const fields: OutputFields = {
    query: { type: "Query!", description: "The root again.", resolve: () => ({}) },
    nodeId: { type: "ID!", resolve: () => ROOT_NODE_ID },
    node: { type: "Node", args: { nodeId: "ID!" }, resolve: node },
    _metadata: { type: "_Metadata", args: { chainId: "String" }, resolve },
    _metadatas: { type: "_Metadatas", args: { after: "Cursor", before: "Cursor" }, resolve },
    _cursor: {
      type: "Cursor",
      description: "Give it to a subscription as `after`, to hear of all that follows this answer.",
      resolve,
    },
  };
  for (const table of tables) {
    const { rootFields, types, columns } = table;
    const args = listArguments(layout, table);
    const id = `${valueType(columns[0].field)}!`;
    fields[rootFields.one] = { type: types.row, args: { id, ...pointArguments(layout) }, resolve };
    fields[rootFields.byNodeId] = { type: types.row, args: { nodeId: "ID!" }, resolve };
    fields[rootFields.many] = { type: types.connection, args, resolve };
    if (rootFields.search) {
      fields[rootFields.search] = { type: types.connection, args: { search: "String", ...args }, resolve };
    }
  }
  return fields;
}

function defineSubscriptions(define: Definitions, tables: ApiTable[], resolvers: Resolvers): void {
  const mutationType = define.spare("MutationType");
  define.enum(mutationType, ["INSERT", "UPDATE", "DELETE"]);
  const fields: Parameters<Definitions["subscription"]>[0] = {};
  for (const table of tables) {
    const payload = define.spare(`${table.types.row}Payload`);
    define.object(payload, {
      id: "ID!",
      mutation_type: {
        type: `${mutationType}!`,
        description: "With a filter, a row that enters is an INSERT, and one that leaves a DELETE.",
      },
      exists: {
        type: "Boolean!",
        description: "False if the row was removed from the table, and not only from the filter.",
      },
      cursor: { type: "Cursor!", description: "Give it as `after` to go on from this event." },
      _entity: table.types.row,
    });
    fields[table.rootFields.many] = {
      type: payload,
      args: { id: "[ID!]", mutation: `[${mutationType}!]`, filter: table.types.filter, after: "Cursor" },
      subscribe: resolvers.subscribe(table),
    };
  }
  define.subscription(fields);
}

export function buildSchema(
  layout: Layout,
  settings: ApiSettings,
  tables: ApiTable[],
  resolvers: Resolvers,
): GraphQLSchema {
  const define = new Definitions();
  defineSharedTypes(define, layout);
  for (const table of tables) defineEntity({ define, layout, settings }, table);
  // Pothos takes the object of this name for the root. Its own `queryType` cannot have an interface.
  define.object("Query", queryFields(layout, tables, resolvers), { isNode: true });
  if (settings.subscriptions && tables.length > 0) defineSubscriptions(define, tables, resolvers);
  return define.toSchema();
}
