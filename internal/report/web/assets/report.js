// The report of a simulation.

const run = JSON.parse(byId('data').textContent);
const duration = Math.max(1, run.times.at(-1) ?? 0);
const ceiling = ceilingOf([...run.nodes.map(n => largest(n.scores)), ...run.high]);
const nodesByName = new Map(run.nodes.map(n => [n.name, Object.assign(n, {left: 0, arrived: 0})]));
for (const move of run.moves.filter(m => !m.failed)) {
  if (nodesByName.has(move.from)) nodesByName.get(move.from).left++;
  if (nodesByName.has(move.to)) nodesByName.get(move.to).arrived++;
}
const roleOf = node => node.wasHot ? 'hot' : node.arrived ? 'cold' : 'idle';

function scoreAt(name, time) {
  const scores = nodesByName.get(name)?.scores ?? [];
  const i = Math.max(0, run.times.findLastIndex(t => t <= time));
  if (scores[i] == null || scores[i + 1] == null) return scores[i];
  return scores[i] + (scores[i + 1] - scores[i]) * (time - run.times[i]) / (run.times[i + 1] - run.times[i]);
}

function timeline(width) {
  const few = run.nodes.length <= 6, height = 300, f = frame(width, height, ceiling, few ? 90 : 16);
  const x = time => +(f.left + Math.min(1, time / duration) * (f.right - f.left)).toFixed(1);
  const step = [10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400, 43200, 86400].find(t => duration / t < width / 80) ?? duration / 4;
  const ticks = Array.from({length: Math.floor(duration / step) + 1}, (_, i) => i * step);
  const paint = node => few ? {style: {'--tone': `var(--series-${run.nodes.indexOf(node)})`}} : {};
  const layers = ['idle', 'cold', 'hot'].flatMap(role => run.nodes.filter(n => roleOf(n) === role));

  let floor = -Infinity;
  const labels = few && run.nodes.filter(n => n.after).sort((a, b) => b.after.score - a.after.score).map(n => {
    floor = Math.max(f.y(n.after.score) - 2, floor + 13);
    return s('text', {class: 'label', x: f.right + 6, y: floor, ...paint(n)}, n.name);
  });
  const radius = run.moves.length > 60 ? 2 : 3.5;
  const marks = run.moves.map(m => {
    const [leaving, arriving] = [scoreAt(m.from, m.start), scoreAt(m.to, m.end)];
    return s('g', {}, s('title', {}, `${span(m.start)}: ${m.name} from ${m.from} to ${m.to}${m.failed ? ', failed' : ''}`),
      s('line', {class: 'tick', x1: x(m.start), x2: x(m.start), y1: f.bottom, y2: f.bottom - 7}),
      leaving != null && s('circle', {class: m.failed ? 'move failed' : 'move', cx: x(m.start), cy: f.y(leaving), r: radius}),
      arriving != null && !m.failed && m.end >= m.start && s('circle', {class: 'arrival', cx: x(m.end), cy: f.y(arriving), r: radius * 0.7}));
  });
  return s('svg', {width, height, role: 'img', 'aria-label': 'Each node\'s load over time'}, f.grid, bandOver(run, x, f.y),
    ticks.map(t => s('text', {x: x(t), y: height - 6, 'text-anchor': 'middle'}, span(t))),
    layers.map(n => s('path', {class: `line ${roleOf(n)} ${run.nodes.length > 30 ? 'crowd' : ''}`, d: pathOf(run.times, n.scores, x, f.y), ...paint(n)},
      s('title', {}, n.name))),
    labels, marks);
}

function sparkline(node) {
  const [width, height] = [260, 34];
  const x = time => +(time / duration * width).toFixed(1), y = value => +(height - 2 - value / ceiling * (height - 4)).toFixed(1);
  return s('svg', {width, height, role: 'img', 'aria-label': 'Load over time'}, bandOver(run, x, y),
    s('path', {class: `line ${roleOf(node)}`, d: pathOf(run.times, node.scores, x, y)}));
}

function drawCharts() {
  const key = run.nodes.length > 6 && h('span', {}, chip('was hot', 'hot'), chip('received', 'cold'), chip('others'));
  fill(byId('timeline'),
    title('Load over time', 'The band is shaded, and a node above it is hot. ○ a workload leaves, ● it arrives.', key),
    timeline(roomIn(byId('timeline'))));
  for (const [id, heading] of [['before', 'Before'], ['after', 'After']]) {
    const nodes = run.nodes.filter(n => n[id]).map(n => ({name: n.name, ...n[id], tone: toneOf(n[id])}));
    fill(byId(id), title(heading, `busiest node at ${points(largest(nodes.map(n => n.score)))}`), skyline(nodes, roomIn(byId(id)), ceiling));
  }
}

// listing fills a section with a table that can be filtered once it is long.
function listing(id, heading, hint, columns, items, textsOf) {
  const holder = h('div');
  const draw = holds => fill(holder, table(id, columns, items.filter(item => holds(textsOf(item))), items.length ? 'Nothing matches.' : 'None.'));
  fill(byId(id), title(heading, hint, items.length > pageRows && filterBox(`Filter ${id}`, draw)), draw(() => true));
}

const change = (node, show) => `${node.before ? show(node.before) : '–'} → ${node.after ? show(node.after) : '–'}`;

document.title = `Evenkeel: ${legible(run.scenario)}`;
fill(byId('scenario'), run.scenario);
fill(byId('description'), run.description);
fill(byId('method'), `Simulated with seed ${run.seed}, not measured on a cluster. Load is the true ${run.loadProfile} score, in points; the planner saw only lagging, noisy readings of it.`);
fill(byId('tiles'),
  tile('Hot nodes', `${whole(run.hotAtStart)} → ${whole(run.hotAtEnd)}`, `of ${count(run.nodes.length, 'node')}`, run.hotAtEnd ? 'hot' : 'warm'),
  tile('Migrations', whole(run.migrations), [`lower bound ${whole(run.lowerBound)}`, run.evictions > 0 && `; ${count(run.evictions, 'eviction')}`]),
  tile('Balanced after', run.hotAtEnd ? 'not yet' : span(run.balanced), `of ${span(duration)} simulated`),
  tile('Moved twice', whole(run.movedTwice), count(run.failed, 'failed migration')),
  tile('VMs stopped', whole(run.stopped), 'by an eviction', run.stopped ? 'hot' : ''));
drawCharts();
onResize(drawCharts);
listing('nodes', 'Nodes', 'the busiest at the start first', [
  ['Node', n => n.name],
  ['Over time', sparkline],
  ['Before and after', n => n.before && n.after && gauge({from: n.before.score, to: n.after.score, low: n.after.low, high: n.after.high, tone: toneOf(n.after)})],
  ['Load', n => change(n, state => points(state.score)), 'number'],
  ['Pressure', n => change(n, state => points(state.pressure)), 'number'],
  ['VMs', n => change(n, state => state.vms), 'number'],
  ['At the end', n => n.after ? chip(toneOf(n.after), toneOf(n.after)) : chip('down', 'unknown')],
], run.nodes.toSorted((a, b) => (b.before?.score ?? 0) - (a.before?.score ?? 0)), n => [n.name]);
listing('moves', 'Moves', 'gain is the relief of the source that was predicted, in points', [
  ['At', m => span(m.start), 'number'],
  ['Workload', m => [m.name, ' ', m.evicted && chip('evicted'), m.failed && chip('failed', 'hot')]],
  ['From', m => m.from],
  ['To', m => m.to],
  ['Took', m => m.end >= m.start ? span(m.end - m.start) : '–', 'number'],
  ['Gain', m => points(m.gain), 'number'],
  ['Reason', m => m.reason, 'prose'],
], run.moves, m => [m.name, m.from, m.to]);
