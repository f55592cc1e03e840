// How the live page shows nodes, workloads and moves in its tables.

const addressOf = ({kind, namespace = '', name}) => `#${new URLSearchParams({kind, namespace, name})}`;
const pathTo = ({namespace, name}) => namespace ? `${namespace}/${name}` : name;
const link = (subject, ...text) => h('a', {class: 'name', href: addressOf(subject)}, text);
const nodeLink = name => name ? link({kind: 'Node', name}, name) : muted('any');
const subjectText = subject => [muted(subject.kind.toLowerCase(), ' '), pathTo(subject)];
const subjectLink = subject => link(subject, subjectText(subject));
const nodeKey = n => `${n.name} ${n.profile}`;

const softTaints = {
  overutilized: 'the node is hot, so the scheduler puts new pods there last',
  appropriate: 'the node is not cold, so the scheduler prefers one that is',
};
const softTaintOf = taint => /^(?:evenkeel\.io|nodeutilization\.descheduler\.openshift\.io)\/(.*)=evenkeel:PreferNoSchedule$/.exec(taint)?.[1];
const taintChip = taint => chip(softTaintOf(taint) ? `soft taint: ${softTaintOf(taint)}` : taint, '', taint);

// softTaintKey explains the soft taints that these nodes carry.
function softTaintKey(nodes) {
  const carried = new Set(nodes.flatMap(n => n.taints ?? []).map(softTaintOf));
  const lines = Object.entries(softTaints).filter(([name]) => carried.has(name));
  return lines.length > 0 && h('p', {class: 'key muted small'}, 'A soft taint (PreferNoSchedule) blocks and evicts nothing. ',
    lines.map(([name, meaning]) => [h('strong', {}, name), `: ${meaning}. `]));
}

const stateOf = n => n.notReady ? 'down' : n.class;
const useOf = (n, resource) => n.used ? points(n.used[resource]) : muted(points(n.requested[resource]), ' req.');

// reasonsOf returns what there is to say of a node. One with a count is about that many of its workloads.
const reasonsOf = n => [...n.blockers ?? [], ...n.remarks ?? []];
// Contention says why a node is hot, and keeps nothing there.
const obstaclesOf = n => n.blockers?.filter(b => b.code !== 'Contention') ?? [];
const counted = reason => reason.count ? `${reason.code} × ${reason.count}` : reason.code;

function notesOn(n) {
  // One sentence is shown in full. The node's explanation has them all.
  const lead = reasonsOf(n).find(r => r.code === 'Contention') ?? reasonsOf(n).find(r => !r.count);
  return [
    n.contended && chip('contended', 'hot', 'short of CPU or memory now'), n.cordoned && chip('cordoned', 'unknown'), n.taints?.map(taintChip),
    obstaclesOf(n).map(b => chip(counted(b), 'unknown', b.message)),
    lead && h('div', {class: 'muted small'}, lead.message),
  ];
}

// Every row shows the same resource, so that rows can be compared, and any other that is over its band.
const shownScores = ({scores}) => scores.toSorted((a, b) => a.resource.localeCompare(b.resource)).filter((score, i) => i === 0 || score.now > score.high);

function nodeColumns(nodes) {
  const byHistory = nodes.some(n => n.forecast), profiles = new Set(nodes.map(n => n.profile).filter(Boolean));
  const perScore = show => n => n.scores ? shownScores(n).map((score, i) => h('div', {class: 'score'}, show(score, n, i))) : '–';
  const scoreGauge = (score, n) => gauge({...score, from: score.now, to: score.predicted, tone: n.class});
  const scoreText = (score, n, i) => [(i > 0 || !byHistory && n.scores.length > 1) && h('span', {class: 'muted small'}, score.resource, ' '), points(score.now)];
  return [
    ['Node', n => [nodeLink(n.name), profiles.size > 1 && h('div', {class: 'muted small'}, n.profile)]],
    ['State', n => stateOf(n) ? chip(stateOf(n), n.notReady ? 'hot' : n.class) : muted('–')],
    ['Against the band', n => n.scores && perScore(scoreGauge)(n), 'drawing'],
    [byHistory ? 'Usual CPU' : 'Score', perScore(scoreText), 'number'],
    ['Planned', perScore(score => points(score.predicted)), 'number'],
    [byHistory ? 'CPU now' : 'CPU', n => n.forecast ? points(n.forecast.present) : useOf(n, 'cpu'), 'number'],
    ['Memory', n => useOf(n, 'memory'), 'number'],
    ['Pressure', n => points(n.pressure), 'number'],
    ['Notes', notesOn, 'prose'],
  ];
}

const routeColumns = [['Workload', subjectLink], ['From', m => nodeLink(m.from), 'titled'], ['To', m => nodeLink(m.to), 'titled']];
const planColumns = [
  ...routeColumns,
  ['Action', m => m.action],
  ['Gain', m => points(m.gain), 'number'],
  ['Cost', m => points(m.cost), 'number'],
  ['Reason', m => [m.reason, m.hold && reasonLine(m.hold)], 'prose'],
];

const judgements = {yes: ['helped', 'warm'], no: ['did not help', 'hot'], unknown: ['effect unknown', '']};
const outcomeOf = m => m.state === 'Failed' ? ['failed', 'hot'] : judgements[m.helped];
const recordColumns = [
  ['Began', m => [clock(m.started), ' ago'], 'number'],
  ...routeColumns,
  ['Outcome', m => chip(...outcomeOf(m))],
  ['Effect, and why it moved', m => [h('div', {}, m.result), h('div', {class: 'muted small'}, m.reason)], 'prose'],
];
const recordKey = m => `${addressOf(m)} ${m.started}`;
const endedMoves = record => record.moves.filter(m => m.ended);
