// Whatever comes from the service is set as text, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter(Boolean));
  return node;
}

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType === Node.TEXT_NODE) {
    // Text that is being selected holds still, until the selection ends.
    const selection = getSelection();
    if (selection.isCollapsed || !selection.containsNode(old, true)) old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    // The page's security policy refuses a style that is set as an attribute.
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  show(old, [...fresh.childNodes]);
}

/** Changes only what differs, so that the selection, the focus and scroll positions stay. */
export function show(parent, children) {
  const old = [...parent.childNodes];
  for (const [index, child] of children.entries()) {
    const fresh = typeof child === "string" ? new Text(child) : child;
    if (old[index]) patch(old[index], fresh);
    else parent.append(fresh);
  }
  for (const extra of old.slice(children.length)) extra.remove();
}
