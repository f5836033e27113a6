// The keys of advisory locks, as SQL. Their arguments are SQL too.

export const chainLock = (chainId: string, schema: string): string =>
  `hashtextextended('chainloom chain ' || ${chainId} || ' ' || ${schema}, 0)`;

/** Held while one of a schema's indexes is built. */
export const indexBuildLock = (schema: string): string => `hashtextextended('chainloom indexes ' || ${schema}, 0)`;

/** Shared by the connections of one node's session. */
export const sessionLock = (sessionName: string): string => `hashtextextended(${sessionName}, 0)`;

/** The `key` and `pid` of each advisory lock that is held in this database. */
export const HELD_LOCKS = `(select classid::bigint << 32 | objid::bigint as key, pid from pg_locks
  where locktype = 'advisory' and objsubid = 1 and granted
    and database = (select oid from pg_database where datname = current_database())) locks`;
