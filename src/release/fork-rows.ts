// Which of a deployment's versions a fork keeps, and what each column of the project's tables is filled from.

import { ChainloomError } from "../common/errors.js";
import { shellWord } from "../common/shell.js";
import { currentTable, historyTable, sqlType, versionColumns } from "../database/names.js";
import { type Cut, lostStampSql } from "../database/restore-rows.js";
import { conversion, fieldLabel, planCarriage } from "../database/setup/carry.js";
import { literal } from "../database/setup/ddl.js";
import { pairByName } from "../database/setup/model-differences.js";
import type { Layout } from "../database/types.js";
import type { Entity, Field, Model } from "../project/model.js";
import { codecOf } from "../store/codecs.js";
import type { RowSelection } from "./types.js";

export type Cuts = Cut[];

interface RowPlan {
  notes: string[];
  selections(copy: Layout, entity: Entity, cuts: Cuts): RowSelection[];
  adviceForNull(entity: Entity, field: Field): string;
}

const defaultFlag = (entity: Entity, field: Field): string => shellWord(`--default=${fieldLabel(entity, field)}=VALUE`);

/** Throws if the rows of `source` cannot be carried into `model`. */
export function planRows(source: Layout, model: Model, given: Map<string, string>): RowPlan {
  const defaults = readDefaults(model, given);
  const { obstacles, unfilled } = planCarriage(source.model, model);
  const problems = [
    ...obstacles.map((obstacle) => `${obstacle}: undo that, or give the field another name`),
    ...unfilled
      .filter(({ entity, field, isNew }) => isNew && !defaults.has(fieldLabel(entity, field)))
      .map(
        ({ entity, field }) => `${fieldLabel(entity, field)} is new and required: give ${defaultFlag(entity, field)}`,
      ),
  ];
  if (problems.length > 0) {
    const list = problems.map((problem) => `\n  - ${problem}`).join("");
    throw new ChainloomError(
      "rows-do-not-fit",
      `The rows of "${source.schema}" do not fit the project. Nothing was changed.${list}`,
    );
  }

  function selections(copy: Layout, entity: Entity, cuts: Cuts): RowSelection[] {
    const old = source.model.entities.find(({ name }) => name === entity.name);
    if (!old) return [];
    const fields = pairByName(entity.fields, old.fields).map(([field, oldField]) => {
      const type = sqlType(copy, field);
      const stored = `(${(oldField && conversion(oldField, field)) ?? "null"})::${type}`;
      const fallback = defaults.get(fieldLabel(entity, field));
      return fallback === undefined ? stored : `coalesce(${stored}, ${literal(fallback)}::${type})`;
    });
    const columns = versionColumns(source);
    const select = (into: RowSelection["into"], table: string, where?: string): RowSelection => ({
      into,
      table,
      where,
      values: [...fields, ...columns[into]],
    });
    const [current, past] = [currentTable(source, old), historyTable(source, old)];
    if (cuts.length === 0) return [select("current", current), select("past", past)];
    const [isKept, isEndLost] = [`not (${lostStampSql(cuts, "_block")})`, `(${lostStampSql(cuts, "_end_block")})`];
    return [
      select("current", current, isKept),
      select("current", past, `${isKept} and ${isEndLost}`),
      select("past", past, `${isKept} and not ${isEndLost}`),
    ];
  }

  return {
    notes: describeChanges(source.model, model),
    selections,
    adviceForNull: (entity, field) => `Give ${defaultFlag(entity, field)}.`,
  };
}

function describeChanges(before: Model, after: Model): string[] {
  const dropped = pairByName(before.entities, after.entities).flatMap(([old, entity]) =>
    entity
      ? pairByName(old.fields, entity.fields).flatMap(([field, kept]) => (kept ? [] : fieldLabel(old, field)))
      : old.name,
  );
  const added = pairByName(after.entities, before.entities).flatMap(([entity, old]) => (old ? [] : entity.name));
  return [
    ...(dropped.length > 0 ? [`Left out, as the project no longer has them: ${dropped.join(", ")}.`] : []),
    ...(added.length > 0 ? [`New, and filled only from the copy's checkpoint on: ${added.join(", ")}.`] : []),
  ];
}

/** Each default as PostgreSQL reads it, after the checks that a handler's value gets. */
function readDefaults(model: Model, given: Map<string, string>): Map<string, string> {
  const fields = model.entities.flatMap((entity) => entity.fields.map((field) => ({ entity, field })));
  const defaults = new Map<string, string>();
  for (const [name, text] of given) {
    const found = fields.find(({ entity, field }) =>
      [fieldLabel(entity, field), `${entity.name}.${field.name}`].includes(name),
    );
    if (!found) {
      throw new ChainloomError(
        "bad-setting",
        `--default names ${name}, which schema.graphql does not have. Write Entity.field=value.`,
      );
    }
    const { entity, field } = found;
    const codec = codecOf(model, entity, field);
    const value = parseValue(field, text);
    const kept = value === undefined || value === null ? undefined : codec.encode(value);
    if (kept === undefined) throw new ChainloomError("bad-setting", `--default for ${name} must be ${codec.expected}.`);
    defaults.set(fieldLabel(entity, field), codec.toSql?.(kept) ?? String(kept));
  }
  return defaults;
}

function parseValue({ type, list }: Field, text: string): unknown {
  const isJson =
    list || type.kind === "json" || (type.kind === "scalar" && ["Int", "Float", "Boolean"].includes(type.name));
  // A time without a zone is UTC, as the stored ones are.
  if (!isJson)
    return type.name === "Date" && /\d:\d\d(\.\d+)?$/.test(text) && !/[+-]\d\d:\d\d$/.test(text) ? `${text}Z` : text;
  try {
    const value: unknown = JSON.parse(type.name === "Boolean" ? text.toLowerCase() : text);
    return type.name === "Int" && !list && !Number.isInteger(value) ? undefined : value;
  } catch {
    return undefined;
  }
}
