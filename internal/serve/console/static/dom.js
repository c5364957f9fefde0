// Elements are built from nodes and texts, never from markup, so nothing in a
// record can become part of the page.

function fill(element, attributes, children) {
  element.handlers = {};
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value === false || value == null) continue;
    if (name.startsWith('on')) element[name] = element.handlers[name] = value;
    else if (name === 'style') element.style.cssText = value; // The policy forbids the attribute.
    else element.setAttribute(name, value === true ? '' : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((c) => c !== false && c != null && c !== '');

// h makes an HTML element from a name such as 'div.card.wide'.
export function h(name, attributes, ...children) {
  const [tag, ...classes] = name.split('.');
  const element = fill(document.createElement(tag), attributes, children);
  if (classes.length) element.classList.add(...classes);
  return element;
}

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

// patch makes parent's children look like these, and keeps the nodes that it can,
// so that focus, selection and scrolling outlive each refresh.
export function patch(parent, children) {
  const wanted = present(children);
  wanted.forEach((next, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(next);
    else if (old.nodeName !== next.nodeName || old.id !== next.id) old.replaceWith(next);
    else if (old.nodeType !== Node.TEXT_NODE) update(old, next);
    else if (old.data !== next.data) old.data = next.data;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function update(old, next) {
  // What was typed stays until the page has another value in mind.
  const retype = 'defaultValue' in old && old.defaultValue !== next.defaultValue;
  const { value, checked } = next;
  for (const name of old.getAttributeNames()) {
    if (!next.hasAttribute(name) && name !== 'open') old.removeAttribute(name);
  }
  for (const name of next.getAttributeNames()) {
    if (old.getAttribute(name) === next.getAttribute(name)) continue;
    if (name === 'style') old.style.cssText = next.style.cssText;
    else old.setAttribute(name, next.getAttribute(name));
  }
  for (const name in { ...old.handlers, ...next.handlers }) old[name] = next.handlers[name] ?? null;
  old.handlers = next.handlers;
  patch(old, [...next.childNodes]);
  if ((retype || old.nodeName === 'SELECT') && old.value !== value) old.value = value;
  if (old.type === 'checkbox') old.checked = checked;
}

// redraw asks for the page to be drawn again from the data that it has.
export const redraw = () => dispatchEvent(new Event('redraw'));
