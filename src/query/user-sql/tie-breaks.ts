// A cursor needs a total order, and a view has no primary key to settle ties. So its columns do, in their order.

import type { PgCodecAttributes, PgSelectQueryBuilder, PgSelectStep } from "@dataplan/pg";

/** A constant that ends such an order. With a value on either side of it, a cursor stands just before or after its row. */
export const LAST_KEY = { before: "#a", value: "#m", after: "#z" };

function breakTies(query: PgSelectQueryBuilder, columns: PgCodecAttributes, build: GraphileBuild.Build): void {
  const { sql, dataplanPg } = build;
  for (const [attribute, { codec }] of Object.entries(columns)) {
    const digest = sql`md5(${query.alias}.${sql.identifier(attribute)}::text)`;
    const isSortable = codec.hasNaturalOrdering && !codec.arrayOfCodec;
    const key = isSortable ? { attribute } : { fragment: digest, codec: dataplanPg.TYPES.text, nullable: true };
    query.orderBy({ ...key, direction: "ASC" });
  }
  query.orderBy({
    fragment: sql`${sql.literal(LAST_KEY.value)}::text`,
    codec: dataplanPg.TYPES.text,
    direction: "ASC",
  });
  query.setOrderIsUnique();
}

export const TieBreaksPlugin: GraphileConfig.Plugin = {
  name: "TieBreaksPlugin",
  after: ["PgConnectionArgOrderByPlugin"],
  schema: {
    hooks: {
      GraphQLObjectType_fields_field_args(args, build, { scope }) {
        const columns = scope.pgFieldResource?.codec.attributes;
        const applyOrder = args.orderBy?.applyPlan;
        if (!applyOrder || !columns || !scope.isPgFieldConnection || scope.pgFieldResource?.uniques.length) return args;
        const applyPlan: typeof applyOrder = (parent, connection, argument, info) => {
          applyOrder(parent, connection, argument, info);
          const select: PgSelectStep = connection.getSubplan();
          // Without an ordering, the view's own holds, and cursors count rows.
          const afterOrder = (asked: unknown) => (query: PgSelectQueryBuilder) => {
            if (Array.isArray(asked) && asked.some((name) => name !== "NATURAL")) breakTies(query, columns, build);
          };
          select.apply(build.grafast.lambda(argument.getRaw(), afterOrder, true));
        };
        return { ...args, orderBy: { ...args.orderBy, applyPlan } };
      },
    },
  },
};
