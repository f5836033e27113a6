// What is done for every row, compiled once for each entity so that each field has a call site of its own.

import { inspect } from "node:util";
import { isBigDecimal } from "../common/decimal.js";
import { ChainloomError } from "../common/errors.js";
import { fromCopyText } from "../database/columns.js";
import type { CutValues } from "../database/types.js";
import type { Entity, Field, Model } from "../project/model.js";
import type { ByteList } from "./byte-list.js";
import { codecOf } from "./codecs.js";
import type { Codec, StoredValue } from "./scalars.js";
import type { EntityData } from "./types.js";

/** The stored values, in the order of the entity's fields. */
export type Row = (StoredValue | null)[];

const NEWLINE = 0x0a;
const PRINTS_PLAINLY = new Set(["BigInt", "BigDecimal", "Float", "Boolean"]);

function compile<Result>(body: string, bindings: Record<string, unknown>): Result {
  return new Function(...Object.keys(bindings), `"use strict"; ${body}`)(...Object.values(bindings));
}

export class RowShape {
  readonly entity: Entity;
  readonly cutValues: CutValues | undefined;
  readonly codecs: Codec[];
  /** Checks and copies what a handler saves. */
  readonly fromData: (data: object, id: StoredValue) => Row;
  /** A row with this id and no other value. */
  readonly blankRow: (id: string) => Row;
  /** A new object for a handler. */
  readonly toData: (row: Row) => EntityData;
  /** Adds the row's cells in COPY's text format, without the end of the line. */
  readonly #writeCells: (row: Row, text: ByteList) => void;

  /** Objects from `toData` inherit from `prototype`. */
  constructor(model: Model, entity: Entity, prototype: object, cutValues?: CutValues) {
    this.entity = entity;
    this.cutValues = cutValues;
    this.codecs = entity.fields.map((field) => codecOf(model, entity, field, cutValues));
    const bindings = {
      ...Object.fromEntries(this.codecs.map((codec, i) => [`codec${i}`, codec])),
      refuse: (i: number, value: unknown, id: StoredValue) => this.#refuse(i, value, id),
      prototype,
    };
    const each = (write: (field: Field, i: number, codec: Codec) => string): string[] =>
      entity.fields.map((field, i) => write(field, i, this.codecs[i]));

    const checks = each(({ name, nullable }, i) => {
      const refusal = `refuse(${i}, value, id)`;
      const absent = nullable ? "null" : refusal;
      const key = JSON.stringify(name);
      // An inherited method, such as `toString`, is no value for the field of that name.
      const given = name in prototype ? `Object.hasOwn(data, ${key}) ? data[${key}] : null` : `data[${key}]`;
      return i === 0 ? "id" : `(value = ${given}) == null ? ${absent} : codec${i}.encode(value) ?? ${refusal}`;
    });
    this.fromData = compile(`return (data, id) => { let value; return [${checks}]; }`, bindings);

    this.blankRow = compile(
      `return (id) => [${each((_, i) => (i === 0 ? "codec0.fromText(id)" : "null"))}];`,
      bindings,
    );

    const assignments = each(({ name }, i, { decode }) => {
      const value = decode ? `row[${i}] === null ? null : codec${i}.decode(row[${i}])` : `row[${i}]`;
      return `this[${JSON.stringify(name)}] = ${value};`;
    });
    this.toData = compile(
      `function Entity(row) { ${assignments.join("")} } Entity.prototype = prototype; return (row) => new Entity(row);`,
      bindings,
    );

    const cells = each(({ type, list, nullable }, i, { toSql }) => {
      const scalar = type.kind === "scalar" && !list ? type.name : "";
      let cell = `text.addEscaped(${toSql ? `codec${i}.toSql(row[${i}])` : `row[${i}]`});`;
      if (scalar === "Int") cell = `text.addInt(row[${i}]);`;
      else if (PRINTS_PLAINLY.has(scalar)) cell = `text.addAscii(row[${i}].toString());`;
      return nullable ? `if (row[${i}] === null) text.addAscii("\\\\N"); else ${cell}` : cell;
    });
    this.#writeCells = compile(`return (row, text) => { ${cells.join("text.addByte(9);")} };`, bindings);
  }

  /** Adds a line of COPY text. `cells` and `endCells` are the version columns of the blocks that wrote and ended it. */
  writeLine(row: Row, text: ByteList, cells: string, endCells = ""): void {
    this.#writeCells(row, text);
    text.addAscii(cells);
    text.addAscii(endCells);
    text.addByte(NEWLINE);
  }

  /** The stored form of a value of field `i`, which must not be null. */
  encode(i: number, value: unknown): StoredValue {
    return (value === null || value === undefined ? undefined : this.codecs[i].encode(value)) ?? this.#refuse(i, value);
  }

  /** Turns the database's texts into a row, in place. */
  fromTexts(texts: (string | null)[]): Row {
    const row: Row = texts;
    for (let i = 0; i < texts.length; i++) {
      const text = texts[i];
      if (text !== null) row[i] = this.codecs[i].fromText(text);
    }
    return row;
  }

  fromCopy(line: string): Row {
    const texts = line.split("\t").map(fromCopyText);
    return this.codecs.map(({ fromSql, fromText }, i) => (texts[i] === null ? null : (fromSql ?? fromText)(texts[i])));
  }

  toSql(i: number, stored: StoredValue | null): string | null {
    return stored === null ? null : (this.codecs[i].toSql?.(stored) ?? String(stored));
  }

  #refuse(i: number, value: unknown, id?: StoredValue): never {
    const { name, fields } = this.entity;
    const shown = inspect(isBigDecimal(value) ? value.toPrecision(20) : value, {
      depth: 1,
      maxStringLength: 80,
      maxArrayLength: 5,
      breakLength: Number.POSITIVE_INFINITY,
    });
    const advice = i > 0 && (value === null || value === undefined) ? ' Set it, or drop its "!" in the schema.' : "";
    const row = id === undefined ? "" : ` of row "${id}"`;
    throw new ChainloomError(
      "bad-value",
      `${name}.${fields[i].name}${row} must be ${this.codecs[i].expected}, but is ${shown}.${advice}`,
    );
  }
}
