// What a refusal means. Providers use the same codes for different things, so the words count first.
import { hideSecrets } from "../common/secrets.js";
import type { Call, RpcDialect, WordedRefusal } from "./dialect.js";
import { RpcError } from "./error.js";
import { readHint } from "./hints.js";
import type { RpcMeaning } from "./types.js";

const MAX_READ = 1000;
const MAX_QUOTE = 300;

/** What reading a reply needs to know of its endpoint. */
export interface ReplySource {
  name: string;
  dialect: RpcDialect;
}

export interface Refusal {
  status: number;
  retryAfter?: string;
  /** A JSON-RPC error, or a body that is none. */
  error: unknown;
}

const EXCESS = String.raw`(exceed|\btoo (many|much|large|big|wide|long|high|broad)|limit|\bmax|(more|greater|larger|bigger|wider) than|\bup to|at most|\bcap(ped)?\b|\b(less|fewer|smaller|reduce|narrow|over)\b)`;

function excessOf(subject: string): RegExp {
  return new RegExp(`^(?=.*(${subject}))(?=.*${EXCESS})`);
}

/** The first that matches wins. `ofRange` marks meanings that only a range query can have. */
const WORDINGS: { meaning: RpcMeaning; pattern: RegExp; ofRange?: true }[] = [
  {
    meaning: "quota-exhausted",
    pattern:
      /^(?!.*(\brange\b|\/ ?sec|per.sec|per.min))(?=.*(\bdaily|monthly|per (day|month)|\bquota|\bcredits?\b|\bbalance\b|billing (period|cycle)))(?=.*(exceed|exhaust|reached|\bspent|used up|\bout of|insufficient|deplet|not enough|\bno .*(left|remain)))|payment required/,
  },
  {
    meaning: "rate-limited",
    pattern:
      /\brate.?limit|\brate\b.*exceed|exceed.*\brate\b|too many (concurrent )?(requests|connections)(?! in .*batch)|throttl|throughput|slow down|too (fast|frequent)|(\/ ?|per.)(s|sec|second|min|minute)\b|\b[rq]ps\b|over capacity|request limit reached/,
  },
  { meaning: "batch-refused", pattern: /\bbatch(?!.*response)/ },
  {
    meaning: "history-pruned",
    pattern:
      /prun|missing ?trie ?node|lookbacks? of more than|failed to load state|first available state|state .*(not found|is missing)|^(?!.*\brange\b).*\barchiv|data before|histor\w+ .*(unavailable|not (available|found|supported|kept))|state .*(unavailable|not available|discarded)|no state available|(lowest|earliest|oldest) (available |retained )?(height|block)|too (old|far (back|in the past))|\bancient/,
  },
  {
    meaning: "block-not-yet-known",
    pattern:
      /(beyond|after|past|ahead of|above|(greater|higher|newer|larger) than|exceeds?) (the )?(current |chain |node's )*(head|latest|last|tip|best|height)|(header|block|hash|resource)\b.{0,90}(not (be )?found|does ?n.t exist)|(unknown|no such|cannot find|could not find) (block|header)|unfinalized|\bfuture\b|not (yet|synced)|still syncing|is out of range|invalid block range( params)?$/,
  },
  {
    meaning: "too-many-addresses",
    pattern: excessOf(String.raw`^(?!.*\b(range|results)\b).*(addresses|topics)`),
    ofRange: true,
  },
  {
    meaning: "too-many-results",
    pattern: excessOf(
      String.raw`\bresults?\b|(\dk?|many|of|more|max\w*) (logs|events|records)\b|\blogs matched|\blog count`,
    ),
    ofRange: true,
  },
  {
    meaning: "response-too-large",
    pattern: excessOf(String.raw`^(?!.*\btime).*(\bresponse|\breply|\d ?[mg]i?b\b|\bbytes\b)`),
  },
  {
    meaning: "timeout",
    pattern: /timed? ?-?out|deadline|t(ook|akes) too long|context cancel|(query|execution|response) time/,
  },
  {
    meaning: "range-too-wide",
    pattern: excessOf(String.raw`range|\bblocks\b|\bspan|distance|interval|window|toblock ?- ?fromblock`),
    ofRange: true,
  },
  {
    meaning: "method-unsupported",
    pattern:
      /^(?!.*\brange\b).*\bmethod\b.*(not (found|supported|available|allowed|enabled|implemented|whitelisted|permitted)|does ?n.t exist|does not exist|disabled|unsupported|blocked)|(unsupported|unknown|no such|invalid) (rpc )?method/,
  },
  {
    meaning: "unauthorized",
    pattern:
      /unauthori[sz]ed|authenticat|forbidden|access denied|(invalid|missing|expired|revoked|unknown|bad|wrong) (api.?|access.?|auth.?)?(key|token\b(?! .{0,3} (at|in))|project|credential)|(key|token|project id)\b.*(not found|invalid|expired|revoked|disabled|required|not valid)/,
  },
  {
    meaning: "server-error",
    pattern:
      /internal (server )?error|unavailable|bad gateway|no (healthy )?(backend|upstream)|mismatch|overload|\bbusy\b/,
  },
];

const BY_STATUS: Record<number, RpcMeaning> = {
  401: "unauthorized",
  402: "quota-exhausted",
  403: "unauthorized",
  408: "timeout",
  413: "response-too-large",
  429: "rate-limited",
  504: "timeout",
  524: "timeout",
};
const BY_CODE: Record<number, RpcMeaning> = { [-32601]: "method-unsupported", 4444: "history-pruned", ...BY_STATUS };

const SUMMARIES: Record<RpcMeaning, string> = {
  "range-too-wide": "refused the block range of METHOD as too wide",
  "too-many-results": "has more results for METHOD than it will send",
  "response-too-large": "has too large a reply to METHOD",
  "too-many-addresses": "refused METHOD for its number of addresses or topics",
  "rate-limited": "is limiting the rate of calls",
  "quota-exhausted": "says that its quota is spent",
  unauthorized: "does not accept the API key or credentials",
  "block-not-yet-known": "does not have the block for METHOD yet",
  "history-pruned": "has pruned the history that METHOD needs",
  "method-unsupported": "does not offer METHOD",
  "tag-unsupported": "does not know the block tag in METHOD",
  redirected: "answers with a redirect, which is not followed",
  "batch-refused": "refused a batch of calls",
  timeout: "did not finish METHOD in time",
  "server-error": "failed on METHOD",
  "execution-failed": "ran METHOD, which failed",
  unknown: "refused METHOD",
};

function wordedMeaning(text: string, method: string, isRangeQuery: boolean): RpcMeaning | undefined {
  // A name such as "chain_getBlock" would pass for words about a block.
  const words = method.includes("_") ? text.replaceAll(method.toLowerCase(), "method") : text;
  return WORDINGS.find(({ pattern, ofRange }) => (isRangeQuery || !ofRange) && pattern.test(words))?.meaning;
}

function meaningOf(
  dialect: RpcDialect,
  call: Call,
  said: Pick<WordedRefusal, "status" | "code" | "message" | "data">,
): RpcMeaning {
  const { status, code, message, data } = said;
  const turnedAway = BY_STATUS[status] ?? BY_CODE[code ?? 0] ?? (status > 500 ? "server-error" : undefined);
  const isRangeQuery = dialect.isRangeQuery?.(call.method) ?? false;
  const read = (text: string): RpcMeaning | undefined => wordedMeaning(text, call.method, isRangeQuery);
  // A proxy puts all that it knows into `data`, so that is read only if the message says too little.
  const ofMessage = read(message);
  const worded = ofMessage && ofMessage !== "server-error" ? ofMessage : read(`${message} ${data}`.trim());
  // Plans also forbid wide ranges with a 403. A dead key shows in other calls.
  const byStatus = isRangeQuery && status === 403 ? undefined : BY_STATUS[status];
  const numbered = BY_CODE[code ?? 0] ?? byStatus ?? (status >= 500 ? "server-error" : "unknown");
  const usual = worded === undefined || (worded === "server-error" && numbered !== "unknown") ? numbered : worded;
  return dialect.meaningOf?.(call, { ...said, turnedAway, worded, usual }) ?? usual;
}

function asText(value: unknown): string {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

/** One line of text. The HTTP headers that eRPC quotes are left out, since they name rate limits in every reply. */
function readable(value: unknown): string {
  const withoutHeaders = (key: string, inner: unknown): unknown => (/headers$/i.test(key) ? undefined : inner);
  // Masking comes before cutting, which could leave half of a key.
  return hideSecrets(typeof value === "string" ? value : (JSON.stringify(value, withoutHeaders) ?? ""))
    .slice(0, MAX_READ)
    .replace(/<\/?[a-z!][^<>]*>/gi, " ")
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
}

function wordsOf(said: string): string {
  return said.toLowerCase().replace(/https?:\/\/[^\s"]+/g, "");
}

export function describeFailure(endpointName: string, meaning: RpcMeaning, method: string, detail: string): string {
  const quote = hideSecrets(detail).slice(0, MAX_QUOTE);
  return `${endpointName} ${SUMMARIES[meaning].replace("METHOD", method)} (${quote})`;
}

export function classify({ name, dialect }: ReplySource, call: Call, { status, retryAfter, error }: Refusal): RpcError {
  const { code, message, data } = Object(error) as { code?: unknown; message?: unknown; data?: unknown };
  const rpcCode = typeof code === "number" ? code : undefined;
  const [saidMessage, saidData] = [message ?? error, data ?? undefined].map(readable);
  const said = `${saidMessage} ${saidData}`.trim();
  const meaning = meaningOf(dialect, call, {
    status,
    code: rpcCode,
    message: wordsOf(saidMessage),
    data: wordsOf(saidData),
  });
  const detail = status === 200 ? said : `HTTP ${status} ${said}`.trim();
  const isHex = typeof data === "string" && /^0x[\da-f]*$/i.test(data);
  return new RpcError(meaning, describeFailure(name, meaning, call.method, detail), {
    rpcCode,
    rpcData: isHex ? data : withoutSecrets(data),
    hint: readHint(meaning, wordsOf(said), data, retryAfter),
  });
}

function withoutSecrets(data: unknown): unknown {
  const text = asText(data);
  const hidden = hideSecrets(text);
  return hidden === text ? data : hidden;
}
