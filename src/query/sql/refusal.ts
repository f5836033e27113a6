import { GraphQLError } from "graphql";

/** An argument that cannot be used. Its root field is null beside this error. */
export class BadInput extends GraphQLError {
  constructor(message: string) {
    super(message, { extensions: { code: "BAD_USER_INPUT" } });
  }
}

export function nullCondition(label: string): BadInput {
  return new BadInput(`${label} is null. Leave it out for no condition, or use isNull to look for nulls.`);
}

/** A request that asks for too much. None of its fields is answered. */
export class OverLimit extends GraphQLError {
  constructor(message: string) {
    super(message, { extensions: { code: "LIMIT_EXCEEDED" } });
  }
}

/** A client's value, short enough for a message. */
export function shown(value: unknown): string {
  const text = JSON.stringify(value) ?? "nothing";
  return text.length > 60 ? `${text.slice(0, 60)}…` : text;
}
