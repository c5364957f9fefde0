// What a reader must know before trusting the numbers on any page.
import { failure } from './backfill.js';
import { digits, second } from './format.js';
import { notice } from './parts.js';

const outdated = (readAt) => ` What you see is from before ${second(readAt + 999).slice(11)} UTC.`;

const taken = (oldest, newest = oldest) => (oldest === newest ? `the snapshot of ${oldest}` : `snapshots taken between ${oldest} and ${newest}`);

export function alerts(model, page) {
  if (model.error) return notice('bad', model.error.message, model.status && outdated(model.readAt));
  if (page.error) return failure(page.error, page.data && outdated(page.readAt));
  const snapshot = page.snapshot ?? model.snapshot;
  return [
    model.status?.complete === false && notice('warn', 'Not every partition has reported, so counts and lag may be too low.'),
    page.behind && notice('warn', 'These numbers are far behind: when they were read, ', digits(page.lag), ' records were still to be processed.'),
    snapshot && notice('plain', `These numbers are not live. They come from ${taken(...snapshot.split('/').map(second))} UTC.`),
  ];
}
