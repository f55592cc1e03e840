// The live page. It asks for the status every few seconds, and redraws when a new cycle has ended.

const refreshMillis = 2000;
const modes = {Acting: ['acting', 'warm'], DryRun: ['dry run', 'cold'], Paused: ['paused', 'hot'], Blocked: ['blocked', 'hot'], Waiting: ['waiting', 'unknown']};
let current = null, currentTag = null, lastError = null;
let nodeFilter = () => true;

async function ask(path, query = {}) {
  const response = await fetch(`api/v1alpha1/${path}?${new URLSearchParams(query)}`, {signal: AbortSignal.timeout(60000)});
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return {body, tag: response.headers.get('ETag')};
}

const link = ({kind, namespace = '', name}, ...text) => h('a', {href: `#${new URLSearchParams({kind, namespace, name})}`}, text);
const nodeLink = name => name ? link({kind: 'Node', name}, name) : muted('any');
const subjectLink = subject => link(subject, muted(subject.kind.toLowerCase(), ' '), subject.namespace && `${subject.namespace}/`, subject.name);
const reasonLine = reason => h('div', {}, chip(reason.code, 'unknown'), reason.message);
const reasonLines = (reasons, otherwise) => reasons?.length ? reasons.map(reasonLine) : chip(otherwise, 'warm');
const ago = time => time ? span((Date.now() - new Date(time)) / 1000) : '–';
const excess = node => node.scores ? node.scores[0].now - node.scores[0].high : node.class ? 0 : -1000;
const banner = (tone, ...text) => h('p', {class: `banner ${tone}`}, text);

function taintChip(taint) {
  const ours = /^(evenkeel\.io|nodeutilization\.descheduler\.openshift\.io)\/.*=evenkeel:PreferNoSchedule$/.test(taint);
  return chip(ours ? `soft taint: ${taint.split('=')[0].split('/').at(-1)}` : taint, '', taint);
}

const nodeColumns = [
  ['Node', n => nodeLink(n.name)],
  ['Class', n => n.class ? chip(n.class, n.class, `in profile ${n.profile}`) : muted('–')],
  ['Load against the band', ({scores: [first] = [], class: tone}) => first && gauge({...first, from: first.now, to: first.predicted, tone})],
  ['Now', n => points(n.scores?.[0].now), 'number'],
  ['Planned', n => points(n.scores?.[0].predicted), 'number'],
  ['CPU', n => n.used ? points(n.used.cpu) : muted(points(n.requested.cpu), ' req.'), 'number'],
  ['Memory', n => n.used ? points(n.used.memory) : muted(points(n.requested.memory), ' req.'), 'number'],
  ['Pressure', n => points(n.pressure), 'number'],
  ['Taints and blockers', n => [
    n.notReady && chip('not ready', 'hot'), n.cordoned && chip('cordoned', 'unknown'), n.taints?.map(taintChip),
    n.blockers?.map(b => chip(b.count ? `${b.code} × ${b.count}` : b.code, 'unknown', b.message)),
  ], 'prose'],
];
const routeColumns = [['Workload', subjectLink], ['From', m => nodeLink(m.from)], ['To', m => nodeLink(m.to)]];
const planColumns = [
  ...routeColumns,
  ['Action', m => m.action],
  ['Gain', m => points(m.gain), 'number'],
  ['Cost', m => points(m.cost), 'number'],
  ['Reason', m => [m.reason, m.hold && reasonLine(m.hold)], 'prose'],
];
const stayColumns = [['Workload', subjectLink], ['Node', stay => nodeLink(stay.node)], ['Reasons', stay => stay.reasons.map(reasonLine), 'prose']];

// The filter is made once, so that a refresh does not take the cursor out of it.
const [nodeChart, nodeList] = [h('div'), h('div')];
const nodeFilterBox = filterBox('Filter nodes', holds => { nodeFilter = holds; drawNodeList(); });
fill(byId('nodes'), title('Nodes', 'in points; the band is shaded, and the mark is where the plan leads', nodeFilterBox), nodeChart, nodeList);

shownRows.set('queue', 5);

function drawNodeList() {
  const nodes = current.plan.nodes.filter(n => nodeFilter([n.name, n.class, n.profile, ...n.taints ?? [], ...n.blockers?.map(b => b.code) ?? []]));
  fill(nodeList, table('nodes', nodeColumns, nodes.sort((a, b) => excess(b) - excess(a)), 'No node matches.'));
}

function drawTiles({plan, inFlight, recent}) {
  const named = test => new Set(plan.nodes.filter(test).map(n => n.name)).size;
  const scores = plan.nodes.filter(n => n.scores).map(n => n.scores[0].now);
  const [hot, unknown] = [named(n => n.class === 'hot'), named(n => n.class === 'unknown')];
  const failed = recent.filter(m => m.state === 'Failed').length;
  fill(byId('tiles'),
    tile('Hot nodes', scores.length ? whole(hot) : '–', [`of ${count(named(() => true), 'node')}`, unknown > 0 && `; ${whole(unknown)} unknown`],
      hot ? 'hot' : unknown ? 'unknown' : 'warm'),
    tile('Busiest node', scores.length ? points(largest(scores)) : '–',
      scores.length ? `the mean is ${points(scores.reduce((a, b) => a + b) / scores.length)}` : 'no node is scored'),
    tile('In flight', whole(inFlight.length), 'moves under way'),
    tile('Planned', whole(plan.moves.length), 'moves in the last cycle'),
    tile('Moved lately', whole(recent.length - failed), `${whole(failed)} failed`));
}

function drawCycle() {
  byId('cycle').hidden = !current?.plan;
  if (!current?.plan) return;
  const {plan, inFlight, recent, mode} = current;
  drawTiles(current);
  const scored = plan.nodes.filter(n => n.scores).map(n => ({name: n.name, ...n.scores[0], score: n.scores[0].now, tone: n.class}));
  nodeFilterBox.hidden = plan.nodes.length <= pageRows;
  fill(nodeChart, scored.length > pageRows && skyline(scored, roomIn(byId('nodes'))));
  drawNodeList();

  byId('flights').hidden = !inFlight.length;
  fill(byId('flights'), title('In flight', 'their load counts at the destination already'), table('flights', [
    ...routeColumns,
    ['For', m => ago(m.started), 'number'],
    ['Reason', m => [m.state === 'Stuck' && chip('stuck', 'hot'), m.detail || m.reason || muted('begun by somebody else')], 'prose'],
  ], inFlight));
  fill(byId('plan'), title('Plan', mode === 'Acting' ? 'what the last cycle decided' : 'what would be done next'),
    table('plan', planColumns, plan.moves, 'Nothing to move.'));
  byId('queue').hidden = !plan.stays;
  fill(byId('queue'), title('Next in line', 'held back only by a limit'), table('queue', stayColumns, plan.stays ?? []));
  fill(byId('recent'), title('Recent moves', 'gain is the relief of the source, as predicted and as the readings then showed'), table('recent', [
    ['Ended', m => `${ago(m.ended)} ago`, 'number'],
    ...routeColumns,
    ['Predicted', m => points(m.gain), 'number'],
    ['Observed', m => points(m.observedGain), 'number'],
    ['Outcome', m => m.state === 'Failed' ? [chip('failed', 'hot'), m.detail] : [chip('done', 'warm'), m.reason], 'prose'],
  ], recent, 'None yet.'));
}

function drawHeader() {
  const plan = current?.plan;
  const overdue = plan && Date.now() - new Date(plan.time) > 1000 * (60 + 3 * (current.intervalSeconds ?? 0));
  if (current) fill(byId('mode'), chip(...modes[current.mode]));
  fill(byId('age'), plan && `last cycle ${ago(plan.time)} ago`);
  const banners = h('div', {},
    lastError && banner('hot', `The descheduler does not answer, so this may be out of date: ${lastError}`),
    !lastError && overdue && banner('hot', 'No cycle has ended for a while, so this is out of date. See the log.'),
    current?.why && banner('', current.why),
    current?.policyError && banner('hot', `The policy was refused: ${current.policyError}`),
    plan?.failures?.map(f => banner('hot', `${f.plugin} failed in profile ${f.profile}: ${f.message}`)),
    plan?.notes?.slice(0, 5).map(note => banner('', reasonLine(note.reason))));
  // A screen reader announces every change here.
  if (banners.textContent !== byId('banners').textContent) fill(byId('banners'), banners);
}

// groupDestinations joins a large cluster's nodes by their codes, with the first one's sentences for an example.
function groupDestinations(destinations) {
  const groups = new Map();
  for (const {node, reasons = []} of destinations) {
    const key = destinations.length > pageRows ? reasons.map(r => r.code).join() : node;
    if (!groups.has(key)) groups.set(key, {node, reasons, others: -1});
    groups.get(key).others++;
  }
  return [...groups.values()].sort((a, b) => a.reasons.length - b.reasons.length);
}

const withCode = text => text.split('`').map((part, i) => i % 2 ? h('code', {}, part) : part);

function explanationOf(e) {
  const part = (heading, columns, items) => items?.length > 0 && [h('h3', {}, heading), table(`explain ${heading}`, columns, items)];
  return [
    h('p', {class: 'verdict'}, e.verdict),
    e.nodes && table('explain nodes', nodeColumns, e.nodes),
    part('What you could change', [['Reason', a => chip(a.code, 'unknown', a.meaning)], ['Change', a => withCode(a.change), 'prose']], e.advice),
    part('Moves', planColumns, e.moves),
    part('Picked, but staying', stayColumns, e.stays),
    e.profiles?.map(p => [
      part(`May it move, in profile ${p.profile}?`,
        [['Asked', g => [g.name, ' ', muted(g.point)]], ['Verdict', g => reasonLines(g.reasons, 'yes'), 'prose']], p.gates),
      part(`Where could it go, in profile ${p.profile}?`,
        [['Node', d => [nodeLink(d.node), d.others > 0 && muted(` and ${whole(d.others)} more`)]], ['Verdict', d => reasonLines(d.reasons, 'fits'), 'prose']],
        groupDestinations(p.destinations ?? [])),
    ]),
  ];
}

// The subject is in the address, so that an explanation can be linked to.
async function explain() {
  const asked = location.hash, section = byId('explanation');
  const subject = Object.fromEntries(new URLSearchParams(asked.slice(1)));
  if (!subject.kind || !subject.name) {
    section.hidden = true;
    return;
  }
  const content = await ask('explain', subject).then(({body}) => explanationOf(body), error => h('p', {class: 'verdict'}, error.message));
  if (asked !== location.hash) return;
  const heading = `${subject.kind} ${subject.namespace ? `${subject.namespace}/` : ''}${subject.name}`;
  fill(section, title(heading, '', h('button', {click: () => { location.hash = ''; }}, 'Close')), content).hidden = false;
}

async function search() {
  const [input, list] = [byId('search'), byId('matches')], q = input.value.trim();
  const found = q && await ask('search', {q}).then(
    ({body}) => body.matches.length ? body.matches.map(subjectLink) : muted('No VM, pod or node matches.'), error => muted(error.message));
  if (q === input.value.trim()) fill(list, found).hidden = !q;
}

async function refresh() {
  try {
    const {body, tag} = await ask('status');
    lastError = null;
    if (!tag || tag !== currentTag) {
      [current, currentTag] = [body, tag];
      drawCycle();
      explain();
    }
  } catch (error) {
    lastError = error.message;
  }
  drawHeader();
}

byId('search').addEventListener('input', search);
byId('search').addEventListener('keydown', async ({key}) => {
  if (key === 'Enter') {
    await search();
    byId('matches').querySelector('a')?.click();
  }
});
addEventListener('keydown', ({key}) => { if (key === 'Escape') byId('matches').hidden = true; });
addEventListener('click', ({target}) => { if (target !== byId('search')) byId('matches').hidden = true; });
addEventListener('hashchange', async () => {
  await explain();
  if (!byId('explanation').hidden) byId('explanation').focus();
});
onResize(drawCycle);

(async () => {
  for (;;) {
    if (!document.hidden || !current) await refresh();
    await new Promise(resolve => setTimeout(resolve, refreshMillis));
  }
})();
