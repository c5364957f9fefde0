// Elements are built from nodes and texts, never from markup, so nothing in a
// record can become part of the page.

function fill(element, attributes, children) {
  element.handlers = {};
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value === false || value == null) continue;
    if (name.startsWith('on')) element[name] = element.handlers[name] = value;
    else if (name === 'key') element.key = value;
    else if (name === 'style') element.style.cssText = value; // The policy forbids the attribute.
    else element.setAttribute(name, value === true ? '' : value);
  }
  element.append(...present(children));
  if (setting(element)) element.given = element[setting(element)];
  return element;
}

// setting names the property of a control that its user changes.
const setting = (element) => element.matches('input, textarea, select') && (element.type === 'checkbox' ? 'checked' : 'value');

const present = (children) => children.flat(Infinity).filter((c) => c !== false && c != null && c !== '');

// h makes an HTML element from a name such as 'div.card.wide'. Among its siblings it is known
// by the attribute `key`, or else its id, or else the name's first class.
export function h(name, attributes, ...children) {
  const [tag, ...classes] = name.split('.');
  const element = fill(document.createElement(tag), attributes, children);
  if (classes.length) element.classList.add(...classes);
  element.key ??= element.id || classes[0];
  return element;
}

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

const identify = (node) => `${node.nodeName} ${node.key}`;

// patch makes parent's children look like these. A node stays with the thing that it shows,
// so that focus, selection and scrolling outlive each refresh.
export function patch(parent, children) {
  const spare = Map.groupBy(parent.childNodes, identify);
  const nodes = present(children).map((next) => {
    const old = spare.get(identify(next))?.shift();
    if (old) update(old, next);
    return old ?? next;
  });
  [...spare.values()].flat().forEach((left) => left.remove());
  nodes.forEach((node, i) => {
    // Moving a node takes the focus from it, so the others go around that one.
    while (parent.childNodes[i] !== node) {
      if (node.contains(document.activeElement)) parent.append(parent.childNodes[i]);
      else parent.insertBefore(node, parent.childNodes[i] ?? null);
    }
  });
}

function update(old, next) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== next.data) old.data = next.data;
    return;
  }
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
  // What the user has set stays until the page has another value in mind.
  if (old.given !== next.given && old[setting(old)] !== next.given) old[setting(old)] = next.given;
  old.given = next.given;
}

// redraw asks for the page to be drawn again from the data that it has.
export const redraw = () => dispatchEvent(new Event('redraw'));
