// A node that is being computed from history: {read, total, seconds_left, rebuild}, and maybe its problem.
import { h } from './dom.js';
import { digits, span } from './format.js';
import { badge, notice } from './parts.js';

// percent stops at 99, since a backfill that is listed is not done.
const percent = ({ read, total }) => `${Math.min(99, Math.floor((100 * read) / (+total || 1)))}%`;

export const activity = (backfill) => (backfill.rebuild ? 'rebuilding' : 'backfilling');

export const backfillBadge = (backfill) => backfill && h('span.last', { title: activity(backfill) }, badge('warn', percent(backfill)));

export const progress = (backfill) => h('span.progress', null,
  h('progress', { value: backfill.read, max: backfill.total }),
  h('span', null, `${percent(backfill)}: `, digits(backfill.read), ' of ', digits(backfill.total), ' records, ',
    backfill.seconds_left == null ? 'time left not known yet' : `about ${span(Math.max(1, Math.round(backfill.seconds_left)) * 1000)} left`),
  backfill.problem && h('strong', null, backfill.problem));

// failure shows why a request failed. To wait for a backfill is no fault.
export const failure = (error, ...more) =>
  (error.backfill ? notice('warn', error.message, progress(error.backfill)) : notice('bad', error.message, more));
