const MASK = "***";
/** Masking a shorter text would mangle ordinary words and numbers. */
const SHORTEST_SECRET = 4;
/** Path segments and host labels below this length are names such as `v2` or `mainnet`, not keys. */
const SHORTEST_KEY = 12;

let secrets: string[] = [];

/** From now on `hideSecrets` masks this text, also in its URL-encoded and JSON-escaped forms. */
export function addSecret(secret: string | undefined): void {
  if (!secret || secret.length < SHORTEST_SECRET) return;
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
  for (const value of url.searchParams.values()) if (value.length >= SHORTEST_KEY / 2) addSecret(value);
  for (const segment of url.pathname.split("/")) if (segment.length >= SHORTEST_KEY) addSecret(segment);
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
