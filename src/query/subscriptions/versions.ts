// The SQL for rows as they were before or after a commit, from the change feed.

import { columnList } from "../../database/columns.js";
import { currentTable } from "../../database/names.js";
import type { Layout } from "../../database/types.js";
import type { ApiTable } from "../../project/api/catalog.js";
import { bookkeeping, literal, type SqlFragment, sql, trusted } from "../sql/fragment.js";
import { kindOf } from "../sql/value-kinds.js";
import type { Change } from "./types.js";

/** A row, and whether it is wanted as the commit left it or as the commit found it. */
export type VersionKey = [change: Change, isNew: boolean];

export function encodeKeys(keys: VersionKey[]): string {
  return JSON.stringify(
    keys.map(([{ number, place, id }, is_new], n) => ({ n, number, place, is_new, id: place ? undefined : id })),
  );
}

export function feedRows(layout: Layout, { entity }: ApiTable): SqlFragment {
  return sql`${bookkeeping(layout, "_feed_rows")} _recorded where entity = ${literal(entity.name)}`;
}

/** For `from`: the one row whose text is `version`. */
export function parsedRow(layout: Layout, { entity }: ApiTable, version: SqlFragment): SqlFragment {
  return sql`unnest(array[${version}::${trusted(currentTable(layout, entity))}])`;
}

/** For `from`: `n`, `is_new` and `version` for each of the encoded keys. A version that was pruned is null. */
export function versionsByKey(layout: Layout, table: ApiTable, keys: SqlFragment): SqlFragment {
  const rows = feedRows(layout, table);
  const unchanged = sql`coalesce(
    (select version from ${rows} and number > _key.number and id = _key.id order by number, is_new limit 1),
    (select _stored::text from ${trusted(currentTable(layout, table.entity))} _stored
      where id = _key.id::${kindOf(layout, table.columns[0].field).type}))`;
  return sql`(select n, is_new, case when place is null then ${unchanged}
      else (select version from ${rows} and number = _key.number and place = _key.place and is_new = _key.is_new)
      end as version
    from json_to_recordset(${keys}::text::json) _key (n int, number bigint, place int, is_new boolean, id text) offset 0)`;
}

/** For `from`: the whole table as the commit numbered `number` left it. */
export function tableAfter(layout: Layout, table: ApiTable, number: SqlFragment): SqlFragment {
  const later = sql`from ${feedRows(layout, table)} and number > ${number}`;
  const columns = trusted(columnList(table.entity, []));
  return sql`(select ${columns} from ${trusted(currentTable(layout, table.entity))}
      where id::text not in (select id ${later})
    union all select ${columns}
      from (select distinct on (id) is_new as _is_new, version as _version ${later} order by id, number, is_new) _first,
        ${parsedRow(layout, table, sql`_version`)} _row where not _is_new)`;
}
