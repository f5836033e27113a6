// Has PostGraphile describe the project's own views and functions. It is used through its parts, since the
// `postgraphile` package adds a server and a browser IDE that would double the install.

import { defaultPreset, makeSchema, SwallowErrorsPlugin } from "graphile-build";
import { defaultPreset as postgresPreset } from "graphile-build-pg";
import type { GraphQLSchema } from "graphql";
import { PostGraphileConnectionFilterPreset } from "postgraphile-plugin-connection-filter";
import type { Reader } from "../../database/reader-types.js";
import type { Layout } from "../../database/types.js";
import type { UserSql } from "../../database/user-sql.js";
import { insensitiveFiltersPlugin } from "./insensitive-filters.js";
import { scalarBehaviours } from "./scalars.js";
import { TieBreaksPlugin } from "./tie-breaks.js";

export interface Reflection {
  schema: GraphQLSchema;
  preset: GraphileConfig.ResolvedPreset;
  /** Root field to the name of its view or function. The schema's other root fields are not the project's. */
  rootFields: Map<string, string>;
}

/** PostGraphile leaves these types out of filters, but entities are filtered by them. */
const ALSO_FILTERED = ["bytea", "jsonb"];
const LOGICAL_OPERATORS = ["and", "or", "not"];

type Query = (statement: { text: string; values?: unknown[] }) => Promise<unknown[]>;

/** The form in which PostGraphile takes a database. */
export function withPgClientOf(
  query: Query,
): (settings: unknown, work: (client: object) => unknown) => Promise<unknown> {
  return async (_settings, work) =>
    work({ query: async (statement: Parameters<Query>[0]) => ({ rows: await query(statement) }) });
}

function projectPlugin(layout: Layout, own: UserSql, rootFields: Map<string, string>): GraphileConfig.Plugin {
  function noteRootField(field: string, source: string | undefined): void {
    if (source && [...own.views, ...own.functions].includes(source)) rootFields.set(field, source);
  }
  const behaviours = scalarBehaviours(layout);
  // The generated API's `Date` is a time in milliseconds.
  const scalarNames = new Map([["Date", "CalendarDate"]]);
  if (layout.standardScalars) scalarNames.set("Base64EncodedBinary", "Bytes");
  return {
    name: "ProjectSqlPlugin",
    inflection: {
      replace: {
        // Names do not depend on the schema's, and a view is asked for by its own.
        _schemaPrefix: () => "",
        builtin: (_previous, _preset, name) => scalarNames.get(name) ?? name,
        // The generated API's `BytesFilter` can also compare by order.
        filterFieldType: (_previous, _preset, name) => (name === "Bytes" ? "BytesEqualityFilter" : `${name}Filter`),
        allRowsConnection(_previous, _preset, resource) {
          return this.camelCase(resource.name);
        },
        // There is no global `id` here that a column's name would have to avoid.
        _attributeName: (previous, _preset, details) => String(previous?.({ ...details, skipRowId: true })),
        // The scope of a field with a single value does not tell its function.
        customQueryField(previous, _preset, details) {
          const field = String(previous?.(details));
          noteRootField(field, details.resource.extensions?.pg?.name);
          return field;
        },
        enumValue: (previous, _preset, value, codec) =>
          /^[A-Za-z]\w*$/.test(value) ? value : String(previous?.(value, codec)),
      },
    },
    gather: {
      hooks: {
        pgIntrospection_introspection(_info, { introspection }) {
          const home = introspection.namespaces.find(({ nspname }) => nspname === layout.schema)?._id;
          for (const table of introspection.classes) {
            if (table.relnamespace !== home || table.relkind !== "r") continue;
            // A function may return an entity's rows. Their type must not clash with the entity's own.
            Object.assign(table.getTags(), { name: `${table.relname}_rows` });
            for (const column of table.getAttributes()) {
              if (column.attname.startsWith("_")) Object.assign(column.getTags(), { behavior: "-*" });
            }
          }
          for (const type of introspection.types) {
            const declared = layout.model.enums.find(({ sqlName }) => sqlName === type.typname);
            if (declared && type.typnamespace === home) Object.assign(type.getTags(), { name: declared.name });
          }
        },
      },
    },
    schema: {
      entityBehavior: {
        pgCodecAttribute: {
          override(behavior, [{ attributes }, name]) {
            if (LOGICAL_OPERATORS.includes(name)) return [behavior, "-attribute:filterBy"];
            const isWanted = ALSO_FILTERED.includes(attributes[name].codec.name) && !name.startsWith("_");
            return isWanted ? [behavior, "attribute:filterBy"] : behavior;
          },
        },
      },
      hooks: {
        GraphQLScalarType: (type) => ({ ...type, ...behaviours[type.name] }),
        GraphQLObjectType_fields_field(field, _build, { scope }) {
          if (scope.isRootQuery) noteRootField(scope.fieldName, scope.pgFieldResource?.extensions?.pg?.name);
          return field;
        },
      },
    },
  };
}

export async function reflect(reader: Reader, layout: Layout, own: UserSql): Promise<Reflection> {
  const rootFields = new Map<string, string>();
  const adaptor = { createWithPgClient: () => withPgClientOf(({ text, values }) => reader.query(text, values)) };
  const service = { name: "main", schemas: [layout.schema], withPgClientKey: "withPgClient", adaptor };
  const { schema, resolvedPreset } = await makeSchema({
    extends: [defaultPreset, postgresPreset, PostGraphileConnectionFilterPreset],
    // As for entities, so that an operand may be a variable that is not given.
    schema: { connectionFilterAllowEmptyObjectInput: true },
    plugins: [
      SwallowErrorsPlugin,
      projectPlugin(layout, own, rootFields),
      TieBreaksPlugin,
      insensitiveFiltersPlugin(layout.caseCollation),
    ],
    disablePlugins: ["NodePlugin", "MutationPlugin", "PgIndexBehaviorsPlugin"],
    // Its type knows only the adaptors that PostGraphile ships.
    pgServices: [service as never],
  });
  return { schema, preset: resolvedPreset, rootFields };
}
