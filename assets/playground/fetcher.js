// Sends GraphiQL's requests, and shows the service's errors as it wrote them.

import { keyHeaders, NO_ANSWER } from "../common/service.js";

const PING_MS = 5000;

const failure = (message) => ({ errors: [{ message }] });

async function post(url, params, headers) {
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", accept: "application/graphql-response+json", ...headers },
    body: JSON.stringify(params),
  }).catch(() => undefined);
  if (!response) return failure(NO_ANSWER);
  return response.json().catch(() => failure(`The answer, with the status ${response.status}, is not JSON.`));
}

/** An observable, which GraphiQL can end at any moment. */
function subscription(url, params, headers) {
  let silence;
  const client = graphqlWs.createClient({
    url: url.replace(/^http/, "ws"),
    connectionParams: headers,
    retryAttempts: 0,
    keepAlive: PING_MS,
    on: {
      ping(received) {
        if (!received) silence = setTimeout(() => client.terminate(), PING_MS);
      },
      pong: (received) => received && clearTimeout(silence),
    },
  });
  return {
    subscribe(observer) {
      function error(cause) {
        const reason = cause.reason ? ` (${cause.reason})` : "";
        observer.next(Array.isArray(cause) ? { errors: cause } : failure(`Connection lost${reason}. Run it again.`));
        observer.complete();
      }
      return { unsubscribe: client.subscribe(params, { ...observer, error }) };
    },
  };
}

export function createFetcher(url) {
  return (params, { headers: typed, documentAST } = {}) => {
    // A header that was typed in outranks the key, in any letter case.
    const headers = { ...keyHeaders(), ...Object.fromEntries(new Headers(typed)) };
    const operations = documentAST?.definitions.filter(({ operation }) => operation) ?? [];
    const chosen = operations.find(({ name }) => name?.value === params.operationName) ?? operations[0];
    return (chosen?.operation === "subscription" ? subscription : post)(url, params, headers);
  };
}
