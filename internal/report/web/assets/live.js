// The live page: the header, and the sections that show the last cycle.

const modes = {
  Acting: ['acting', 'warm'], DryRun: ['dry run', 'cold'], OutsideWindow: ['outside its windows', 'unknown'],
  Paused: ['paused', 'hot'], Blocked: ['blocked', 'hot'], Waiting: ['waiting', 'unknown'],
};
const banner = (tone, ...text) => h('p', {class: `banner ${tone}`}, text);

// Nodes that are down come first, then the hot ones, then the unknown, and each kind by how far it is over its band.
function urgency(n) {
  if (n.notReady) return 1000;
  if (!n.scores) return n.class ? 100 : -1000;
  return (n.class === 'hot' ? 300 : 0) + Math.max(...shownScores(n).map(score => score.now - score.high));
}

// scoresByResource returns, for each resource that is scored, the nodes as skyline wants them.
function scoresByResource(nodes) {
  const scores = nodes.flatMap(n => n.scores?.map(score => ({name: n.name, ...score, score: score.now, tone: n.class})) ?? []);
  return [...Map.groupBy(scores, score => score.resource)].sort(([a], [b]) => a.localeCompare(b));
}

function resourceLabel(resource, nodes) {
  if (resource === 'cpu') return nodes.some(n => n.forecast) ? 'usual CPU' : 'CPU';
  return resource === 'MetricResource' ? 'load' : resource;
}

function drawTiles({plan, inFlight, mode}) {
  const nodes = test => new Set(plan.nodes.filter(test).map(n => n.name)).size;
  const [hot, unknown, down] = ['hot', 'unknown', 'down'].map(state => nodes(n => stateOf(n) === state));
  const [resource, scored = []] = scoresByResource(plan.nodes)[0] ?? [], scores = scored.map(n => n.score);
  const today = endedMoves(feed.record).filter(m => secondsSince(m.ended) < 86400), failed = today.filter(m => m.state === 'Failed').length;
  const cut = feed.record.moves.length === mostRecorded && secondsSince(feed.record.moves.at(-1).started) < 86400 ? '+' : '';
  fill(byId('tiles'),
    tile('Hot nodes', scores.length ? whole(hot) : '–',
      [`of ${count(nodes(() => true), 'node')}`, down > 0 && `; ${whole(down)} down`, unknown > 0 && `; ${whole(unknown)} unknown`],
      hot ? 'hot' : unknown || down ? 'unknown' : 'warm'),
    tile('Busiest node', scores.length ? points(largest(scores)) : '–',
      scores.length ? `${resourceLabel(resource, plan.nodes)}; mean ${points(scores.reduce((a, b) => a + b) / scores.length)}` : 'no node is scored'),
    tile('Moves in flight', whole(inFlight.length), 'whoever began them'),
    tile('Moves planned', whole(plan.moves.length), mode === 'Acting' ? 'in the last cycle' : 'none is started'),
    tile('Moved in 24 hours', whole(today.length - failed) + cut, `and ${whole(failed)}${cut} failed`),
    feed.capacity && capacityTile(feed.capacity));
}

function drawNodes({nodes}) {
  const large = nodes.length > pageRows;
  const charts = scoresByResource(nodes), across = innerWidth <= 700 ? 1 : Math.min(2, charts.length);
  const chart = ([resource, scored]) => h('div', {'data-key': resource},
    h('div', {class: 'muted small'}, `By ${resourceLabel(resource, nodes)}`), skyline(scored, (roomIn('nodes') - 12 * (across - 1)) / across));
  const matching = filtered('nodes', nodes, n => [n.name, stateOf(n), n.profile, ...n.taints ?? [], n.contended ? 'contended' : '', ...reasonsOf(n).map(r => r.code)]);
  section('nodes', title('Nodes', 'in points from 0 to 100; the band is shaded, and the mark is where the plan leads', filterBox('nodes', 'Filter nodes', nodes)),
    large && h('div', {class: 'charts'}, charts.map(chart)),
    table('nodes', nodeColumns(nodes), matching.sort((a, b) => urgency(b) - urgency(a)), {empty: 'No node matches.', keyOf: nodeKey, first: large ? 8 : pageRows}),
    softTaintKey(nodes));
}

function drawMoves({plan, inFlight, mode}) {
  section('flights', inFlight.length > 0 && [title('In flight', 'their load counts at the destination already'), table('flights', [
    ...routeColumns,
    ['For', m => m.started && clock(m.started), 'number'],
    ['Reason', m => [m.state === 'Stuck' && chip('stuck', 'hot'), m.detail || m.reason || muted('begun by somebody else')], 'prose'],
  ], inFlight, {keyOf: addressOf})]);
  section('plan', title('Plan', mode === 'Acting' ? 'what the last cycle decided' : 'what would be done; none of it is started'),
    table('plan', planColumns, plan.moves, {empty: 'Nothing to move.', keyOf: addressOf}));

  // The workload that met a limit need not be the next to go, so only its node is named.
  const acts = stay => mode === 'Acting' && !plan.holds?.some(hold => hold.profile === stay.profile);
  const limits = [...Map.groupBy(plan.stays?.filter(acts) ?? [], stay => stay.reasons[0].message).values()]
    .map(stays => ({reason: stays[0].reasons[0], nodes: [...new Set(stays.map(stay => stay.node))]}));
  const waiting = ({nodes}) => [nodes.slice(0, 3).map(node => h('div', {}, nodeLink(node))), nodes.length > 3 && muted('and others')];
  section('queue', limits.length > 0 && [
    title('More to move', 'these nodes wait for a limit; each cycle chooses the workloads afresh'),
    table('queue', [['Nodes', waiting], ['Limit', limit => reasonLine(limit.reason), 'prose']], limits, {keyOf: limit => limit.reason.message, first: 5}),
  ]);
}

function drawRules({brokenRules, brokenRuleCount}) {
  const cut = brokenRuleCount > brokenRules?.length && `; the first ${whole(brokenRules.length)} of ${whole(brokenRuleCount)}`;
  section('rules', brokenRules && [title('Rules that stay broken', ['affinity that no move of this cycle restores', cut]), table('rules', [
    ['Workload', subjectLink],
    ['Node', stay => nodeLink(stay.node), 'titled'],
    ['Kind', stay => stay.reasons[0].code === 'RequiredRuleBroken' ? chip('required', 'hot') : chip('preferred', 'unknown')],
    ['Rule, and why it stays broken', ({reasons: [rule, ...why]}) => [h('div', {}, rule.message), why.map(reasonLine)], 'prose'],
  ], brokenRules, {keyOf: stay => `${addressOf(stay)} ${stay.reasons[0].message}`, first: 5})]);
}

function drawWeek({week}) {
  const matching = new Set(filtered('week', week?.nodes ?? [], n => [n.name]));
  section('week', week && [
    title('The past week', "the CPU that each node's present workloads wanted, wherever they ran; in UTC", filterBox('week', 'Filter by name', week.nodes)),
    heatMap('week', week, roomIn('week'), n => matching.has(n)),
  ]);
}

function drawWaits({waits}) {
  section('waits', waits && [title('VMs that wait most', 'time in which a VM was ready to run, and had no CPU'), table('waits', [
    ['VM', subjectLink],
    ['Waits', w => `${Math.round(100 * w.share)}% of its time`, 'number'],
    ['Cores waited for', w => w.cpuWait.toFixed(2), 'number'],
    ['Cores used', w => w.cpu.toFixed(2), 'number'],
    ['Node', w => nodeLink(w.node), 'prose titled'],
  ], waits, {keyOf: addressOf, first: 5})]);
}

function drawRecord() {
  const moves = endedMoves(feed.record), helped = moves.filter(m => m.helped === 'yes').length;
  const matching = filtered('record', moves, m => [pathTo(m), m.from, m.to, outcomeOf(m)[0], m.reason]);
  section('record',
    title('Record of moves', moves.length > 0 && `${whole(helped)} of the last ${whole(moves.length)} helped`,
      filterBox('record', 'Filter moves', moves)),
    table('record', recordColumns, matching, {empty: 'None.', keyOf: recordKey, first: 10}));
}

function drawBanners({why, pause, policyError, plan, mode}) {
  const [notes, more] = paged('notes', plan?.notes ?? [], null, 3);
  fill(byId('banners'),
    why && banner('', why, mode === 'Paused' && pause?.since && [' The pause began ', clock(pause.since), ' ago.']),
    pause && mode !== 'Paused' && banner('', `A pause is in force as well${pause.reason ? `: ${pause.reason}` : ''}.`),
    mode === 'Acting' && plan.holds?.map(hold => banner('', `Some moves are only planned: ${hold.reason.message}.`)),
    policyError && banner('hot', `The policy was refused: ${policyError}`),
    plan?.failures?.map(f => banner('hot', `${f.plugin} failed in profile ${f.profile}: ${f.message}`)),
    notes.map(note => banner('', reasonLine(note.reason))), more);
}

function draw() {
  const {status} = feed;
  if (!status) return;
  drawBanners(status);
  drawExplanation();
  byId('cycle').hidden = !status.plan;
  if (!status.plan) return;
  drawTiles(status);
  drawNodes(status.plan);
  drawWeek(status);
  drawMoves(status);
  drawRules(status);
  drawWaits(status);
  drawCapacity(feed.capacity);
  drawRecord();
}

function drawHeader() {
  const stale = staleness(), {status} = feed;
  fill(byId('mode'), stale ? chip('stale', 'hot') : status ? chip(...modes[status.mode]) : chip('connecting'));
  fill(byId('age'), status?.plan && `last cycle ${span(cycleAge())} ago`);
  section('stale', stale && banner('hot', stale));
  document.body.classList.toggle('stale', !!stale);
  if (status?.plan) tick();
}

async function refresh() {
  if (feed.askedAt === null && (!document.hidden || !feed.status) && await poll()) {
    draw();
    explain();
  }
  drawHeader();
}

drawHeader();
refresh();
setInterval(refresh, pollMillis);
document.addEventListener('visibilitychange', refresh);
