const MASK = "***";
/** Masking a shorter text would mangle ordinary words and numbers. */
const MIN_SECRET_LENGTH = 4;
/** Path segments and host labels below this length are names such as `v2` or `mainnet`, not keys. */
const MIN_KEY_LENGTH = 12;

const SECRET_NAME = /KEY|SECRET|PASS|AUTH|PRIVATE|MNEMONIC|TOKEN$/i;
/** Anything shorter turns up in a bundle or a log by chance. */
const MIN_NAMED_SECRET_LENGTH = 6;
const MAX_WORD_LENGTH = 23;
const COMMON_PASSWORDS = ["postgres", "password", "secret"];
/** Addresses and heights are what a project is made of. */
const PUBLIC_VALUE = /^(0x[\da-f]{40}|\d{1,15})$/i;
const PUBLIC_HEADER = /^(accept.*|content-type|user-agent|origin|referer)$/i;

let secrets: string[] = [];

export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

/** Words such as `arbitrum-sepolia` are in any bundle with a list of chains. Keys are longer, or have digits or capitals. */
function looksLikeKey(text: string): boolean {
  if (text.length < MIN_KEY_LENGTH || PUBLIC_VALUE.test(text)) return false;
  return text.length > MAX_WORD_LENGTH || /\d|[A-Z]/.test(text) || isSecretName(text);
}

/** The parts of a variable's or a header's value that may be secret. */
export function secretsIn(value: string, name = ""): string[] {
  const urls = value.split(",").flatMap((part) => (part.includes("://") ? (URL.parse(part.trim()) ?? []) : []));
  const isNamedSecret = isSecretName(name) && !/^0x[\da-f]{40}$/i.test(value);
  const named = [...(isNamedSecret ? [value] : []), ...urls.map((url) => url.password)];
  const partsOf = (url: URL): string[] => [url.username, ...url.pathname.split("/"), ...url.searchParams.values()];
  const parts = urls.length > 0 ? urls.flatMap(partsOf) : value.split(" ");
  return [
    ...named.filter((text) => text.length >= MIN_NAMED_SECRET_LENGTH && !COMMON_PASSWORDS.includes(text)),
    ...parts.filter(looksLikeKey),
  ];
}

/** From now on `hideSecrets` masks this text, also in its URL-encoded and JSON-escaped forms. */
export function addSecret(secret: string | undefined): void {
  if (!secret || secret.length < MIN_SECRET_LENGTH) return;
  const forms = [secret, encodeURIComponent(secret), JSON.stringify(secret).slice(1, -1)];
  secrets = [...new Set([...secrets, ...forms])].sort((a, b) => b.length - a.length);
}

/** Registers each part of a URL that can be a key, since an endpoint may echo one of them alone. */
export function addUrlSecrets(address: string): void {
  const url = URL.parse(address);
  if (!url) {
    addSecret(address);
    return;
  }
  addSecret(url.password);
  if (!url.password) addSecret(url.username);
  for (const value of url.searchParams.values()) if (value.length >= MIN_KEY_LENGTH / 2) addSecret(value);
  for (const segment of url.pathname.split("/")) if (segment.length >= MIN_KEY_LENGTH) addSecret(segment);
}

/** Registers a header's value, and its token alone, since an endpoint may echo that without its "Bearer". */
export function addHeaderSecrets(name: string, value: string): void {
  if (PUBLIC_HEADER.test(name)) return;
  addSecret(value);
  addSecret(value.split(" ").at(-1));
}

/** All that may be shown of a URL: its scheme, host and port. */
export function publicUrl(address: string): string {
  const url = URL.parse(address);
  return url ? `${url.protocol}//${url.host}` : MASK;
}

export function hideSecrets(text: string): string {
  let hidden = text;
  for (const secret of secrets) hidden = hidden.replaceAll(secret, MASK);
  return hidden;
}
