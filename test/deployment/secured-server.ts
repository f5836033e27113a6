// PostgreSQL as a provider hands it over: TLS only, passwords, and a role that owns one database and nothing else.
import { execFileSync } from "node:child_process";
import { appendFileSync, chownSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { postgresPrograms, startPostgresServer } from "../support/postgres-server.js";
import { findProgram } from "../support/programs.js";

const openssl = findProgram("openssl", "TLS");
export const canSecureServer = Boolean(openssl && postgresPrograms());

export const PASSWORD = "s3cret p@ss/word";

function makeCertificates(folder: string) {
  const request = (name: string, ...more: string[]) => {
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", `${name}.key`];
    const args = ["req", "-x509", ...key, "-out", `${name}.crt`, "-subj", `/CN=${name}`, ...more];
    execFileSync(openssl, args, { cwd: folder, stdio: "pipe" });
  };
  const signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"];
  request("ca");
  request("other-ca");
  request("server", ...signed, "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.2");
  request("by-certificate", ...signed);
  const { uid, gid } = statSync(join(folder, "data"));
  chownSync(join(folder, "server.key"), uid, gid);
}

/** Its certificate has the name `localhost`, and not 127.0.0.1. */
export async function startSecuredServer() {
  const server = await startPostgresServer();
  const file = (name: string) => join(server.folder, name);
  async function asAdmin(text: string) {
    const client = new pg.Client({ host: server.folder, port: server.port, user: "postgres" });
    await client.connect();
    return (await client.query(text).finally(() => client.end())).rows;
  }
  await asAdmin(`create role indexer login password '${PASSWORD}'; create role "by-certificate" login`);
  await asAdmin("create database chainloom owner indexer");
  server.halt("fast");
  makeCertificates(server.folder);
  const settings = { ssl_cert_file: "server.crt", ssl_key_file: "server.key", ssl_ca_file: "ca.crt" };
  const lines = Object.entries(settings).map(([name, value]) => `${name} = '${file(value)}'\n`);
  appendFileSync(file("data/postgresql.conf"), `ssl = on\n${lines.join("")}`);
  const rules = ["local all all trust", "local replication all trust"];
  rules.push("hostssl all indexer 127.0.0.1/32 scram-sha-256", "hostssl all by-certificate 127.0.0.1/32 cert");
  writeFileSync(file("data/pg_hba.conf"), `${rules.join("\n")}\n`);
  server.start();

  const control = (...args: string[]) => server.run("pg_ctl", "-D", "replica", "-l", "replica.log", "-w", ...args);
  let hasReplica = false;
  return {
    port: server.port,
    file,
    asAdmin,
    halt: server.halt,
    /** Starts a streaming replica, on the same port of another address, and gives that. */
    startReplica() {
      const source = ["-h", server.folder, "-p", String(server.port), "-U", "postgres"];
      server.run(
        "pg_basebackup",
        ...source,
        "-D",
        "replica",
        "--write-recovery-conf",
        "--checkpoint=fast",
        "--no-sync",
      );
      control("-o", `-p ${server.port} -k '' -h 127.0.0.2 -F`, "start");
      hasReplica = true;
      return "127.0.0.2";
    },
    remove() {
      if (hasReplica) control("-m", "immediate", "stop");
      server.remove();
    },
  };
}
