// Keys as people type them. A composite key is a JSON array, which nobody should have to spell.

// partsOf splits text at its commas. Of a key with a known number of parts, the last takes the rest.
function partsOf(node, text) {
  const parts = text.split(',');
  const most = node.key_fields.length;
  if (most > 1 && parts.length > most) parts.push(parts.splice(most - 1).join(','));
  return parts.map((part, i) => (i ? part.trimStart() : part));
}

const needsSpelling = (node, text) => node.key_fields.length > 1 && !text.startsWith('["');

export const wholeKey = (node, text) => (needsSpelling(node, text) ? JSON.stringify(partsOf(node, text)) : text);

// prefixes lists the beginnings of keys that text may mean, likeliest first. A comma may also
// belong to a part, and a key may be composite though its parts have no names.
export function prefixes(node, text) {
  const composite = [partsOf(node, text), [text]].map((parts) => JSON.stringify(parts).slice(0, -2));
  return [...new Set(needsSpelling(node, text) ? composite : [text, ...composite])];
}
