// Starts GraphiQL once the service has a schema. `WORKERS`, `React`, `YogaGraphiQL` and `graphqlWs` come with the page.

import { byId } from "../common/dom.js";
import { readStatus } from "../common/service.js";
import { createFetcher } from "./fetcher.js";

const RETRY_MS = 1000;
/** Every path is the API's. The service may also be behind a proxy, under a path of its own. */
const ROOT = location.pathname.replace(/\/(graphi?ql|playground)\/?$/i, "").replace(/\/?$/, "/");
const PLAIN_STARTER = "{\n  _metadata {\n    lastProcessedHeight\n  }\n}";

async function starterQuery() {
  for (;;) {
    const { problem, isMissing, examples } = await readStatus(ROOT);
    if (isMissing) return PLAIN_STARTER;
    if (!problem) return examples[0].query;
    byId("waiting").textContent = `${problem} Waiting…`;
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/** GraphiQL opens a new tab unless it is given all that one of its stored tabs holds. */
function firstTab(starter) {
  const { tabs = [], activeTabIndex } = JSON.parse(localStorage.getItem("graphiql:tabState")) ?? {};
  const linked = new URLSearchParams(location.search).get("query");
  const fits = (tab) => (linked ? tab?.query === linked : tab?.query);
  const { query, variables, headers } = [tabs[activeTabIndex], ...tabs].find(fits) ?? { query: linked || starter };
  return { initialQuery: query, initialVariables: variables ?? "", initialHeaders: headers ?? "" };
}

self.MonacoEnvironment = {
  getWorkerUrl: (_module, label) => URL.createObjectURL(new Blob([WORKERS[label]], { type: "text/javascript" })),
};

const starter = await starterQuery();
YogaGraphiQL.renderYogaGraphiQL(byId("root"), {
  ...firstTab(starter),
  defaultQuery: starter,
  defaultEditorToolsVisibility: matchMedia("(min-width: 721px)").matches,
  fetcher: createFetcher(location.origin + location.pathname),
  logo: React.createElement("img", { src: document.querySelector("[rel=icon]").href, alt: "", width: 24 }),
  title: React.createElement("a", { href: `${ROOT}status`, className: "status-link" }, "Status"),
});
