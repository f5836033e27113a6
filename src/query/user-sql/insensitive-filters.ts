// A view's text column has the collation of the entity's, "C", under which only ASCII letters have a case.

import type { PgCondition } from "@dataplan/pg";
import type { GrafastInputFieldConfig } from "grafast";

/** Makes the `…Insensitive` operators compare under a collation that knows all letters, as they do for entities. */
export function insensitiveFiltersPlugin(caseCollation: string | undefined): GraphileConfig.Plugin {
  return {
    name: "InsensitiveFiltersPlugin",
    schema: {
      hooks: {
        GraphQLInputObjectType_fields_field(field, { sql }, { scope }) {
          const { apply } = field as GrafastInputFieldConfig<PgCondition>;
          if (!caseCollation || !apply || !scope.isPgConnectionFilterOperator) return field;
          if (!scope.fieldName.endsWith("Insensitive")) return field;
          return {
            ...field,
            apply(...args: Parameters<typeof apply>) {
              const [where] = args;
              const column = where.extensions.pgFilterAttribute;
              if (!column?.attribute || !column.attributeName) return apply(...args);
              const { attribute, attributeName } = column;
              const text = attribute.expression?.(where.alias) ?? sql`${where.alias}.${sql.identifier(attributeName)}`;
              const expression = sql`(${text}::text collate ${sql.identifier(caseCollation)})`;
              // The column's other operators share `where`.
              where.extensions.pgFilterAttribute = { fieldName: column.fieldName, codec: attribute.codec, expression };
              try {
                return apply(...args);
              } finally {
                where.extensions.pgFilterAttribute = column;
              }
            },
          };
        },
      },
    },
  };
}
