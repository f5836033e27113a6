// The generated API of one layout: its schema, and the compiler from its operations to SQL.

import type { Layout } from "../database/types.js";
import { type ApiTable, buildCatalog } from "../project/api/catalog.js";
import { createResolvers } from "./schema/resolvers.js";
import { buildSchema } from "./schema/schema.js";
import { planOperation } from "./sql/plan.js";
import { createShapeOf } from "./sql/shape.js";
import type { Environment, RootField } from "./sql/statement.js";
import type { Api, ApiSettings } from "./types.js";

function rootFieldsOf(table: ApiTable): [string, RootField][] {
  const { search, ...others } = table.rootFields;
  const fields = Object.values(others).map((name): [string, RootField] => [name, { table, isSearch: false }]);
  return search ? [...fields, [search, { table, isSearch: true }]] : fields;
}

export function buildApi(layout: Layout, settings: ApiSettings): Api {
  const { tables } = buildCatalog(layout.model);
  const resolvers = createResolvers(() => environment);
  const environment: Environment = {
    layout,
    settings,
    schema: buildSchema(layout, settings, tables, resolvers),
    rootFields: new Map(tables.flatMap(rootFieldsOf)),
    tables: new Map(tables.map((table) => [table.entity.table, table])),
  };
  return {
    schema: environment.schema,
    tables,
    shapeOf: createShapeOf(environment),
    plan: (operation, fragments, variables) => planOperation(environment, operation, { fragments, variables }),
  };
}
