// libpq's `channel_binding=require`. pg binds the channel if the server offers it, but takes any weaker login too.

import type pg from "pg";
import { ChainloomError } from "../common/errors.js";

/** Ends the connection, before a password is sent, unless the server proves through SCRAM that it ends this TLS channel. */
export function requireChannelBinding(client: pg.Client): void {
  const { connection } = client;
  let isBound = false;
  function refuse(): void {
    const problem = `PostgreSQL at ${client.host}:${client.port} did not offer channel binding (SCRAM over TLS).`;
    const advice = "Connect to the server itself, or remove channel_binding=require.";
    connection.emit("error", new ChainloomError("database-untrusted", `${problem} ${advice}`));
    connection.stream.destroy();
  }
  connection
    .on("authenticationCleartextPassword", refuse)
    .on("authenticationMD5Password", refuse)
    .on("authenticationSASL", ({ mechanisms }) => mechanisms.includes("SCRAM-SHA-256-PLUS") || refuse())
    .on("authenticationSASLFinal", () => (isBound = true))
    .on("authenticationOk", () => isBound || refuse());
}
