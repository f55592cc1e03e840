// What the live page knows, and how fresh that is. The viewer's calendar may be wrong, so ages
// come from the descheduler, and run on by the browser's stopwatch.

const pollMillis = 1000;
// An answer that takes longer than this, or a cycle that is this late, makes the page stale.
const slowSeconds = 4, lateSeconds = 10;
const mostRecorded = 500;

const stopwatch = () => performance.now() / 1000;
// age is that of the last cycle at heardAt. askedAt is set while a poll awaits its answer.
const feed = {status: null, record: null, capacity: null, capacityTime: null, tag: '', age: 0, heardAt: 0, askedAt: null, error: null};

async function get(path, query = {}, headers = {}) {
  const response = await fetch(`api/v1alpha1/${path}?${new URLSearchParams(query)}`, {headers, cache: 'no-store', signal: AbortSignal.timeout(60000)});
  if (response.status >= 400) {
    // A proxy in between does not answer in JSON.
    const problem = await response.json().catch(() => null);
    throw new Error(problem?.error ?? `HTTP ${response.status}`);
  }
  return response;
}

const ask = async (path, query) => (await get(path, query)).json();

// poll reports whether there is anything new.
async function poll() {
  feed.askedAt = stopwatch();
  try {
    const response = await get('status', {}, {'If-None-Match': feed.tag}), changed = response.status !== 304;
    const heard = {age: Number(response.headers.get('Evenkeel-Cycle-Age')), heardAt: stopwatch(), tag: response.headers.get('ETag') ?? '', error: null};
    const cycle = changed && {status: await response.json(), record: await ask('history', {limit: mostRecorded})};
    const capacityTime = response.headers.get('Evenkeel-Capacity-Time');
    const assessed = capacityTime !== feed.capacityTime && {capacityTime, capacity: capacityTime && await ask('capacity')};
    Object.assign(feed, cycle, assessed, heard);
    return !!(cycle || assessed);
  } catch (error) {
    feed.error = error.message;
    return false;
  } finally {
    feed.askedAt = null;
  }
}

const cycleAge = () => feed.age + stopwatch() - feed.heardAt;
const secondsSince = time => (new Date(feed.status.plan.time) - new Date(time)) / 1000 + cycleAge();

// staleness says why what is shown may no longer be true.
function staleness() {
  if (feed.error) return `The descheduler does not answer, so this is out of date: ${feed.error}`;
  if (feed.askedAt !== null && stopwatch() - feed.askedAt > slowSeconds) return 'The descheduler does not answer, so this is out of date.';
  const interval = feed.status?.intervalSeconds;
  if (interval && feed.age > interval + lateSeconds) {
    return `A cycle is due every ${span(interval)}, and none has ended, so this is out of date. This replica may have lost its lease or the API server: see its log.`;
  }
  return null;
}

// A clock shows the time since a moment of the cluster's. tick keeps them all running.
const clock = time => h('time', {datetime: time}, span(secondsSince(time)));

function tick() {
  for (const element of document.querySelectorAll('time')) fill(element, span(secondsSince(element.dateTime)));
}
