// Reads the service's status, with an API key if it wants one.

import { element } from "./dom.js";

/** In the tab's own storage, and so in no URL and no history. */
const KEY_ITEM = "chainloom:api-key";
const STATUS_TIMEOUT_MS = 15_000;

export const NO_ANSWER = "The service does not answer.";

export function keyHeaders() {
  const key = sessionStorage.getItem(KEY_ITEM);
  return key ? { authorization: `Bearer ${key}` } : {};
}

function askForKey() {
  const text = sessionStorage.getItem(KEY_ITEM) ? "That API key was refused." : "This service needs an API key.";
  const input = Object.assign(element("input", ""), { type: "password", required: true, ariaLabel: "API key" });
  // A header can hold nothing else.
  input.pattern = "\\s*[ -~]+\\s*";
  const form = element("form", "", element("p", "", text), input, element("button", "", "Continue"));
  form.method = "dialog";
  const dialog = element("dialog", "key", form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      if (input.value) sessionStorage.setItem(KEY_ITEM, input.value.trim().replace(/^Bearer +/i, ""));
      dialog.remove();
      resolve();
    });
  });
}

/** Never rejects. Without figures, `problem` says why, and `isMissing` that there is no status under `root`. */
export async function readStatus(root) {
  try {
    const signal = AbortSignal.timeout(STATUS_TIMEOUT_MS);
    const response = await fetch(`${root}status.json`, { headers: keyHeaders(), signal });
    if (response.status === 401) return askForKey().then(() => readStatus(root));
    if (response.status === 400 || response.status === 404) return { problem: NO_ANSWER, isMissing: true };
    const body = await response.json();
    return response.ok ? body : { problem: body.errors[0].message };
  } catch {
    return { problem: NO_ANSWER };
  }
}
