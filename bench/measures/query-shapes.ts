// The requests of the query scenarios. Each one's right answer comes from plain SQL over the chain's own transfers.
import type { TransferRow } from "../chains.js";

export interface Shape {
  query: string;
  /** Requests differ, since each is about another transfer. */
  variables(row: TransferRow): Record<string, string | number>;
  /** Gives `data` as JSON, from the tables `transfers` and `versions` of the schema `reference`. */
  answer(row: TransferRow): string;
  /** The values are pasted into the text, so that every document is new. */
  inlined?: boolean;
  needsHistory?: boolean;
  /** Its rate is shown, but stays out of the mean, which is compared with earlier runs. */
  isExtra?: boolean;
  /** It asks about transfers of the chain's first hundredth. */
  isOld?: boolean;
  /** It is there to compare sizes of table, not contenders. */
  skipsPeers?: boolean;
}

const FIELDS = "id blockNumber txHash toId value";
const NODE =
  "json_build_object('id', id, 'blockNumber', height, 'txHash', hash, 'toId', recipient, 'value', value::text)";
const NEWEST_FIRST = "orderBy: [BLOCK_NUMBER_DESC, ID_DESC]";
const LATEST = 2 ** 31 - 1;

const list = (rest: string, node = NODE): string =>
  `(select coalesce(json_agg(${node}), '[]') from (select * from reference.transfers ${rest}) t)`;
const page = (rest: string, node?: string): string =>
  `json_build_object('transfers', json_build_object('nodes', ${list(rest, node)}))`;
const balance = (id: string, height = LATEST): string =>
  `(select balance::text from reference.versions v where v.id = ${id} and v.height <= ${height} order by v.height desc limit 1)`;

const ACCOUNT_FIELDS = `balance sent(first: 10, ${NEWEST_FIRST}) { totalCount nodes { ${FIELDS} } }`;

function account(id: string, height = LATEST): string {
  const sent = `where sender = '${id}' and height <= ${height}`;
  return `json_build_object('account', json_build_object('balance', ${balance(`'${id}'`, height)}, 'sent', json_build_object(
    'totalCount', (select count(*) from reference.transfers ${sent}), 'nodes', ${list(`${sent} order by height desc, id desc limit 10`)})))`;
}

const nested: Shape = {
  query: `query ($id: String!) { account(id: $id) { ${ACCOUNT_FIELDS} } }`,
  variables: ({ from }) => ({ id: from }),
  answer: ({ from }) => account(from),
};

const pageAsOf: Shape = {
  query: `query ($id: String!, $height: String!) {
      accounts(first: 20, blockHeight: $height, filter: { id: { greaterThan: $id } }) { nodes { id balance } }
    }`,
  variables: ({ from, height }) => ({ id: from, height: String(height) }),
  answer: ({ from, height }) => `json_build_object('accounts', json_build_object('nodes', (
      select coalesce(json_agg(json_build_object('id', id, 'balance', balance::text)), '[]') from (select * from reference.versions
        where id > '${from}' and height <= ${height} and (until > ${height}) is not false order by id limit 20) v)))`,
  needsHistory: true,
  isExtra: true,
};

const asOf: Shape = {
  query: `query ($id: String!, $height: String!) { account(id: $id, blockHeight: $height) { ${ACCOUNT_FIELDS} } }`,
  variables: ({ from, height }) => ({ id: from, height: String(height) }),
  answer: ({ from, height }) => account(from, height),
  needsHistory: true,
};

const countAsOf: Shape = {
  query: "query ($height: String!) { transfers(blockHeight: $height) { totalCount } }",
  variables: ({ height }) => ({ height: String(height) }),
  answer: ({ height }) => `json_build_object('transfers', json_build_object(
    'totalCount', (select count(*) from reference.transfers where height <= ${height})))`,
  needsHistory: true,
  isExtra: true,
  skipsPeers: true,
};

const OLD = { isOld: true, needsHistory: true, isExtra: true, skipsPeers: true };

export const SHAPES: Record<string, Shape> = {
  byId: {
    query: `query ($id: String!) { transfer(id: $id) { ${FIELDS} } }`,
    variables: ({ id }) => ({ id }),
    answer: ({ id }) => `json_build_object('transfer', ${list(`where id = '${id}'`)} -> 0)`,
  },
  latest: {
    query: `query ($height: Int!) {
      transfers(first: 20, ${NEWEST_FIRST}, filter: { blockNumber: { lessThanOrEqualTo: $height } }) { nodes { ${FIELDS} } }
    }`,
    variables: ({ height }) => ({ height }),
    answer: ({ height }) => page(`where height <= ${height} order by height desc, id desc limit 20`),
  },
  page: {
    query: `query ($id: String!) { transfers(first: 50, orderBy: ID_ASC, filter: { id: { greaterThan: $id } }) { nodes { ${FIELDS} } } }`,
    variables: ({ id }) => ({ id }),
    answer: ({ id }) => page(`where id > '${id}' order by id limit 50`),
  },
  relations: {
    query: `query ($value: BigFloat!) {
      transfers(first: 100, orderBy: [VALUE_ASC, ID_ASC], filter: { value: { greaterThan: $value } }) {
        nodes { id from { balance } to { balance } }
      }
    }`,
    variables: ({ value }) => ({ value: String(value) }),
    answer: ({ value }) =>
      page(
        `where value > ${value} order by value, id limit 100`,
        `json_build_object('id', id, 'from', json_build_object('balance', ${balance("sender")}),
        'to', json_build_object('balance', ${balance("recipient")}))`,
      ),
  },
  nested,
  inlined: { ...nested, inlined: true },
  aggregate: {
    query: `query ($from: Int!, $to: Int!) {
      transfers(filter: { blockNumber: { greaterThan: $from, lessThanOrEqualTo: $to } }) { aggregates { sum { value } } }
    }`,
    variables: ({ height }) => ({ from: height - 25, to: height }),
    answer: ({
      height,
    }) => `json_build_object('transfers', json_build_object('aggregates', json_build_object('sum', json_build_object(
      'value', (select sum(value)::text from reference.transfers where height > ${height - 25} and height <= ${height})))))`,
  },
  count: {
    query: "{ transfers { totalCount } }",
    variables: () => ({}),
    answer: () =>
      "json_build_object('transfers', json_build_object('totalCount', (select count(*) from reference.transfers)))",
    isExtra: true,
  },
  distinct: {
    query: `query ($id: String!) {
      transfers(first: 20, distinct: [FROM_ID], filter: { fromId: { greaterThanOrEqualTo: $id } }) { nodes { ${FIELDS} } }
    }`,
    variables: ({ from }) => ({ id: from }),
    // Twenty senders are among the next 200 accounts, which spares the reference a sort of all transfers.
    answer: ({ from }) =>
      page(`where id in (select min(id) from reference.transfers where sender in (
        select distinct id from reference.versions where id >= '${from}' order by id limit 200) group by sender) order by sender limit 20`),
    isExtra: true,
    skipsPeers: true,
  },
  pageAsOf,
  asOf,
  oldAsOf: { ...asOf, ...OLD },
  oldPage: { ...pageAsOf, ...OLD },
  oldLatest: {
    query: `query ($height: String!) { transfers(first: 20, ${NEWEST_FIRST}, blockHeight: $height) { nodes { ${FIELDS} } } }`,
    variables: ({ height }) => ({ height: String(height) }),
    answer: ({ height }) => page(`where height <= ${height} order by height desc, id desc limit 20`),
    ...OLD,
  },
  oldCount: { ...countAsOf, ...OLD },
  countAsOf,
};
