// The report of a simulation.

const run = JSON.parse(byId('data').textContent);
const duration = Math.max(1, run.times.at(-1) ?? 0);
const ceiling = ceilingOf([...run.nodes.map(n => largest(n.scores)), ...run.high]);
const mostLines = 6;

const periodsOf = (node, state) => node.periods.filter(p => p.state === state);
const lengthOf = periods => periods.reduce((sum, p) => sum + p.to - p.from, 0);
const movesFrom = Map.groupBy(run.moves, m => m.from);

// The nodes that were in trouble for longest come first, then those that something befell, then the busiest.
const ranked = run.nodes
  .map(node => ({...node, trouble: lengthOf([...periodsOf(node, 'hot'), ...periodsOf(node, 'contended')]), peak: largest(node.scores)}))
  .sort((a, b) => b.trouble - a.trouble || b.periods.length - a.periods.length || b.peak - a.peak);

// stretchesOf returns the times at which some node was in a state.
function stretchesOf(state) {
  const stretches = [];
  for (const p of run.nodes.flatMap(n => periodsOf(n, state).map(p => ({...p, node: n.name}))).sort((a, b) => a.from - b.from)) {
    if (!(stretches.at(-1)?.to >= p.from)) stretches.push({state, from: p.from, to: p.to, nodes: new Set()});
    const last = stretches.at(-1);
    last.to = Math.max(last.to, p.to);
    last.open ||= p.open;
    last.nodes.add(p.node);
    last.why ??= p.why && `${p.node}: ${p.why}`;
  }
  return stretches;
}

const bursts = stretchesOf('hot'), contention = stretchesOf('contended');
const allNodes = {name: 'Any node', periods: [...bursts, ...contention]};

// events are what befell the nodes, with those that it befell at once together.
const events = (() => {
  const verbs = {down: ['failed', 'recovered'], cordoned: ['cordoned', 'uncordoned'], absent: [null, 'joined']};
  const each = run.nodes.flatMap(n => n.periods.flatMap(p =>
    [p.from, !p.open && p.to].map((at, i) => ({at, verb: verbs[p.state]?.[i], node: n.name})).filter(e => e.verb && e.at !== false)));
  return [...Map.groupBy(each, e => `${e.at} ${e.verb}`).values()]
    .map(group => ({...group[0], text: `${some(group.map(e => e.node))} ${group[0].verb}`}))
    .sort((a, b) => a.at - b.at);
})();

function stretchLine({state, from, to, open, nodes, why}) {
  const moves = run.moves.filter(m => m.start >= from && m.start <= to && nodes.has(m.from)).length;
  const line = `${some([...nodes])} ${state} ${open ? 'until the end' : `for ${span(to - from)}`}`;
  if (moves) return `${line}, with ${count(moves, 'move')} off ${nodes.size > 1 ? 'them' : 'it'}`;
  return [`${line}, and left alone`, why && h('div', {class: 'muted small'}, why)];
}

function heatSummary() {
  if (!bursts.length) return 'No node was ever hot.';
  const ended = bursts.filter(b => !b.open), longest = span(largest(ended.map(b => b.to - b.from)));
  return [
    ended.length === 1 && `1 burst of heat was over in ${longest}. `,
    ended.length > 1 && `${count(ended.length, 'burst')} of heat were each over in ${longest} or less. `,
    run.hotAtEnd ? `${count(run.hotAtEnd, 'node')} ${run.hotAtEnd > 1 ? 'are' : 'is'} still hot at the end.` : 'No node is hot at the end.',
  ];
}

// An even cluster may still be short of CPU, so contention is told apart from heat.
function contentionSummary() {
  if (!contention.length) return null;
  const still = run.nodes.filter(n => periodsOf(n, 'contended').some(p => p.open)).length;
  if (!still) return ` No node was contended after ${span(contention.at(-1).to)}.`;
  if (still === run.nodes.filter(n => n.after).length) return ' Every node is contended at the end: the cluster is short of CPU, which no move can change.';
  return ` ${count(still, 'node')} ${still > 1 ? 'are' : 'is'} contended at the end.`;
}

function whyStillHot({class: seen, score, reasons = [], stays = []}) {
  const byCode = [...Map.groupBy(stays, stay => stay.reasons[0].code).values()];
  const why = [
    ...reasons.map(reasonLine),
    ...byCode.map(group => reasonLine({...group[0].reasons[0], message: `${some(group.map(stay => stay.name), 1)}: ${group[0].reasons[0].message}`})),
  ];
  if (why.length) return why;
  if (!seen) return 'No balancer of the policy assesses it.';
  if (seen === 'hot') return 'It was being relieved when the run ended.';
  return `The policy does not count it as hot: its readings put it at ${points(score.now)}, and its threshold is ${points(score.high)}.`;
}

function drawStory() {
  const lines = [...events, ...allNodes.periods.map(p => ({at: p.from, text: stretchLine(p)}))].sort((a, b) => a.at - b.at);
  section('story', title('What happened'), h('p', {class: 'verdict'}, heatSummary(), contentionSummary()),
    run.ending.length > 0 && table('ending', [['Still hot', e => named(e.node)], ['Why', whyStillHot, 'prose']], run.ending, {first: 5}),
    lines.length > 0 && table('story', [['At', line => span(line.at), 'number'], ['Event', line => line.text, 'prose']], lines, {first: 12}));
}

// timeAxis returns the scale of time between two edges, and its labels.
function timeAxis(left, right, baseline) {
  const x = time => +(left + Math.min(1, time / duration) * (right - left)).toFixed(1);
  const step = [10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400, 43200, 86400, 172800].find(t => duration / t < (right - left) / 60) ?? duration / 4;
  const anchor = t => t === 0 ? 'start' : x(t) > right - 20 ? 'end' : 'middle';
  const ticks = Array.from({length: Math.floor(duration / step) + 1}, (_, i) => i * step);
  return {x, labels: ticks.map(t => s('text', {x: x(t), y: baseline, 'text-anchor': anchor(t)}, span(t)))};
}

const moveTick = (m, x, y1, y2) => s('line', {class: m.failed ? 'tick hot' : 'tick', x1: x(m.start), x2: x(m.start), y1, y2},
  s('title', {}, `${span(m.start)}: ${m.name} from ${m.from} to ${m.to}${m.failed ? ', failed' : ''}`));

// eventMarks labels each event that there is room for, in one of two rows. All are listed under "What happened".
function eventMarks(x, f) {
  const freeFrom = [0, 0];
  return events.map(e => {
    const width = e.verb.length * 6.5, left = Math.min(x(e.at) + 3, f.right - width), row = freeFrom.findIndex(free => left >= free);
    if (row >= 0) freeFrom[row] = left + width;
    return s('g', {}, s('title', {}, `${span(e.at)}: ${e.text}`),
      s('line', {class: 'event', x1: x(e.at), x2: x(e.at), y1: row ? 14 : 0, y2: f.bottom}), row >= 0 && s('text', {x: left, y: 10 + 15 * row}, e.verb));
  });
}

const scoresAt = run.times.map((_, i) => run.nodes.map(n => n.scores[i]).filter(score => score != null));
// spread is the lowest and the highest score at each time.
const spread = [scoresAt.map(scores => Math.min(largest(scores), ...scores)), scoresAt.map(largest)];

function drawTimeline() {
  const width = roomIn('timeline'), height = 280, f = frame(width, height, ceiling), {x, labels} = timeAxis(f.left, f.right, height - 6);
  const many = run.nodes.length > mostLines, lines = many ? ranked.slice(0, mostLines) : run.nodes;
  const colour = i => `var(--series-${i})`;
  const whileHot = node => node.scores.map((score, i) => periodsOf(node, 'hot').some(p => p.from <= run.times[i] && (p.open || run.times[i] < p.to)) ? score : null);
  section('timeline',
    title('Load over time', 'a node is hot while it is over the band, which starts at the mean'),
    s('svg', {width, height, role: 'img', 'aria-label': 'Load over time'}, f.grid, labels,
      many && areaOf('spread', run.times, ...spread, x, f.y), areaOf('band', run.times, run.low, run.high, x, f.y),
      s('path', {class: 'bound', d: pathOf(run.times, run.high, x, f.y)}), eventMarks(x, f),
      lines.map(n => s('path', {class: 'line hot', d: pathOf(run.times, whileHot(n), x, f.y)})),
      lines.map((n, i) => s('path', {class: 'line node', d: pathOf(run.times, n.scores, x, f.y), style: {'--tone': colour(i)}}, s('title', {}, n.name))),
      run.moves.map(m => moveTick(m, x, f.bottom, f.bottom - 7))),
    legend([...lines.map((n, i) => ['line', n.name, colour(i)]), ...many ? [['spread', `all ${count(run.nodes.length, 'node')}`]] : []]),
    legend([['band', 'the band'], ['hot halo', 'hot'], ['tick', 'a move'], ['tick hot', 'a failed move']]));
}

function drawPeriods() {
  const width = laneWidth(roomIn('periods'), run.nodes.map(n => n.name));
  const {x, labels} = timeAxis(0, width, 11);
  // Contention takes the lower part of a lane, and a cordon the upper edge, so that neither hides heat.
  const layers = {absent: [0, 18], down: [0, 18], hot: [0, 18], contended: [10, 8], cordoned: [0, 5]};
  const bar = (p, [y, height]) => s('rect', {class: `period ${p.state}`, x: Math.min(x(p.from), width - 2), width: Math.max(2, x(p.to) - x(p.from)), y, height},
    s('title', {}, `${p.state} from ${span(p.from)} to ${p.open ? 'the end' : span(p.to)}`));
  const lane = node => h('div', {class: 'lane', 'data-key': node.name}, h(node === allNodes ? 'strong' : 'span', {}, node.name),
    s('svg', {width, height: 22, role: 'img', 'aria-label': `hot for ${span(lengthOf(periodsOf(node, 'hot')))}`}, s('rect', {class: 'track', width, height: 18}),
      Object.entries(layers).map(([state, layer]) => periodsOf(node, state).map(p => bar(p, layer))),
      movesFrom.get(node.name)?.map(m => moveTick(m, x, 18, 22))));
  const [nodes, more] = paged('periods', filtered('periods', ranked, n => [n.name, ...n.periods.map(p => p.state)]));
  section('periods', title('When each node was hot or contended', 'the longest in trouble first', filterBox('periods', 'Filter by name or state', ranked)),
    legend([['hot', 'hot'], ['contended', 'contended: over 85% of CPU'], ['cordoned', 'cordoned'], ['down', 'down'], ['absent', 'yet to join'], ['tick', 'a workload leaves']]),
    h('div', {class: 'lane axis'}, h('span'), s('svg', {width, height: 14, 'aria-hidden': true}, labels)),
    lane(allNodes), nodes.length ? nodes.map(lane) : muted('No node matches.'), more);
}

function drawSkylines() {
  for (const [id, heading] of [['before', 'Before'], ['after', 'After']]) {
    const nodes = run.nodes.filter(n => n[id]).map(n => ({name: n.name, ...n[id], tone: toneOf(n[id])}));
    section(id, title(heading, `busiest node at ${points(largest(nodes.map(n => n.score)))}`), skyline(nodes, roomIn(id), ceiling));
  }
}

const change = (node, show) => `${node.before ? show(node.before) : '–'} → ${node.after ? show(node.after) : '–'}`;
const fateOf = node => node.after ? toneOf(node.after) : node.periods.some(p => p.open && p.state === 'absent') ? 'absent' : 'down';
const nodeColumns = [
  ['Node', n => named(n.name)],
  ['At the end', n => chip(fateOf(n), fateOf(n))],
  ['Before and after', n => n.before && n.after && gauge({...n.after, from: n.before.score, to: n.after.score, tone: toneOf(n.after)}), 'drawing'],
  ['Hot for', n => span(lengthOf(periodsOf(n, 'hot'))), 'number'],
  ['Contended for', n => span(lengthOf(periodsOf(n, 'contended'))), 'number'],
  ['Load', n => change(n, state => points(state.score)), 'number'],
  ['Pressure', n => change(n, state => points(state.pressure)), 'number'],
  ['VMs', n => change(n, state => state.vms), 'number'],
];

const outcomeOf = m => m.evicted ? 'evicted' : m.failed ? 'failed' : m.end >= duration ? 'unfinished' : 'migrated';
const moveColumns = [
  ['At', m => span(m.start), 'number'],
  ['Workload', m => named(m.name)],
  ['Outcome', m => chip(outcomeOf(m), m.failed ? 'hot' : '')],
  ['From', m => named(m.from), 'titled'],
  ['To', m => named(m.to || '–'), 'titled'],
  ['Took', m => span(m.end - m.start), 'number'],
  ['Gain', m => points(m.gain), 'number'],
  ['Reason', m => m.reason, 'prose'],
];

function draw() {
  drawStory();
  drawTimeline();
  drawPeriods();
  drawSkylines();
  section('nodes', title('Nodes', 'the longest in trouble first', filterBox('nodes', 'Filter nodes', ranked)),
    table('nodes', nodeColumns, filtered('nodes', ranked, n => [n.name, fateOf(n)]), {empty: 'No node matches.'}));
  section('moves', title('Moves', "the reason, and the gain for the source in points, are by the planner's noisy readings", filterBox('moves', 'Filter moves', run.moves)),
    table('moves', moveColumns, filtered('moves', run.moves, m => [m.name, m.from, m.to, outcomeOf(m), m.reason]), {empty: 'None.'}));
}

document.title = `Evenkeel: ${legible(run.scenario)}`;
fill(byId('scenario'), run.scenario);
fill(byId('description'), run.description);
fill(byId('method'), `Simulated with seed ${run.seed}, not measured on a cluster. Load is the true ${run.loadProfile} score in points, ` +
  'without noise and spikes. The planner saw only lagging, noisy readings.');
// A replay is judged against no balancing. Its load never settles, so who is hot at one moment says little.
const against = (label, key, unit) => tile(label, `${points(run.unbalanced[key])} → ${points(run.totals[key])}`, `${unit}, without and with balancing`);
fill(byId('tiles'),
  run.unbalanced ? [against('Contended', 'strained', 'node-hours'), against('Starved of CPU', 'starved', 'core-hours'), against('Usually uneven', 'uneven', 'node-hours')] : [
    tile('Hot nodes', `${whole(run.hotAtStart)} → ${whole(run.hotAtEnd)}`, `of ${count(run.nodes.length, 'node')}`, run.hotAtEnd ? 'hot' : 'warm'),
    tile('Any node hot', span(lengthOf(bursts)), `of ${span(duration)} simulated`),
  ],
  tile('Migrations', whole(run.migrations), [`${whole(run.failed)} failed`, run.evictions > 0 && `; ${count(run.evictions, 'eviction')}`]),
  tile('VMs moved twice', whole(run.movedTwice), 'or more often'),
  tile('VMs stopped', whole(run.stopped), 'by an eviction', run.stopped ? 'hot' : ''));
draw();
