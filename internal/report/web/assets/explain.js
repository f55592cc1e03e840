// The live page's search, and the explanation of what is found.

const reasonLines = (reasons, otherwise) => reasons?.length ? reasons.map(reasonLine) : chip(otherwise, 'warm');
const withCode = text => text.split('`').map((part, i) => i % 2 ? h('code', {}, part) : part);

// groupDestinations joins a large cluster's nodes by their codes, with the first one's sentences for an example.
function groupDestinations(destinations = []) {
  const groups = Map.groupBy(destinations, ({node, reasons = []}) => destinations.length > pageRows ? reasons.map(r => r.code).join() : node);
  return [...groups.values()].map(group => ({reasons: [], ...group[0], others: group.length - 1})).sort((a, b) => a.reasons.length - b.reasons.length);
}

// groupGates puts the refusals first, and all that agree in one row.
function groupGates(gates) {
  const refusals = gates.filter(g => g.reasons?.length);
  const passed = new Set(gates.map(g => g.name).filter(name => !refusals.some(g => g.name === name)));
  return [...refusals, ...passed.size ? [{name: refusals.length ? 'The others' : 'All', passed: [...passed].join(', ')}] : []];
}

const adviceColumns = [['Reason', a => chip(a.code, 'unknown', a.meaning)], ['Change', a => withCode(a.change), 'prose']];
const blockerColumns = [['Reason', b => chip(counted(b), 'unknown')], ['For example', b => b.message, 'prose']];
const stayColumns = [['Workload', subjectLink], ['Reasons', stay => stay.reasons.map(reasonLine), 'prose']];
const gateColumns = [['Asked', g => [g.name, ' ', muted(g.point)]], ['Verdict', g => [reasonLines(g.reasons, 'yes'), muted(g.passed)], 'prose']];
const destinationColumns = [
  ['Node', d => [nodeLink(d.node), d.others > 0 && muted(` and ${whole(d.others)} more`)]],
  ['Verdict', d => reasonLines(d.reasons, 'fits'), 'prose'],
];

function explanationOf(e, record) {
  const {week} = feed.status, isSubject = node => node.name === e.subject.name;
  const part = (heading, columns, items, keyOf) =>
    items?.length > 0 && [h('h3', {'data-key': heading}, heading), table(`explain ${heading}`, columns, items, {keyOf})];
  return [
    h('p', {class: 'verdict'}, e.verdict),
    e.nodes && [table('explain nodes', nodeColumns(e.nodes), e.nodes), softTaintKey(e.nodes)],
    e.subject.kind === 'Node' && [
      part('What stands in the way', blockerColumns, e.nodes.flatMap(obstaclesOf)),
      week?.nodes.some(isSubject) && [h('h3', {'data-key': 'week'}, 'The past week, in UTC'), heatMap('explain week', week, roomIn('explanation'), isSubject)],
    ],
    part('What you could change', adviceColumns, e.advice),
    part('Planned moves', planColumns, e.moves, addressOf),
    part('Picked, but staying', stayColumns, e.stays, addressOf),
    part('Past moves', recordColumns, endedMoves(record), recordKey),
    part('Where could it start?', destinationColumns, groupDestinations(e.destinations), d => d.node),
    e.profiles?.map(p => [
      part(`May it move, in profile ${p.profile}?`, gateColumns, groupGates(p.gates)),
      part(`Where could it go, in profile ${p.profile}?`, destinationColumns, groupDestinations(p.destinations), d => d.node),
    ]),
  ];
}

// explained is the subject on show, with its explanation or an error.
let explained = null;

function drawExplanation() {
  const {subject, explanation, record, error} = explained ?? {};
  section('explanation', subject && [
    title(`${(explanation?.subject ?? subject).kind} ${pathTo(explanation?.subject ?? subject)}`, '', h('button', {onclick: () => { location.hash = ''; }}, 'Close')),
    explanation ? explanationOf(explanation, record) : h('p', {class: 'verdict'}, error.message),
  ]);
}

// The subject is in the address, so that an explanation can be linked to.
async function explain() {
  const asked = location.hash, subject = Object.fromEntries(new URLSearchParams(asked.slice(1)));
  const answer = subject.kind && subject.name && await Promise.all([ask('explain', subject), ask('history', subject)])
    .then(([explanation, record]) => ({subject, explanation, record}), error => ({subject, error}));
  if (asked !== location.hash) return;
  explained = answer || null;
  if (feed.status) drawExplanation();
}

// found answers the query q. active is the match that the arrow keys are on.
let found = {q: '', matches: []}, active = -1;

function drawMatches(open = true) {
  const {q, matches, total, error} = found, input = byId('search');
  const options = matches.map((subject, i) =>
    h('a', {id: `match-${i}`, href: addressOf(subject), role: 'option', tabindex: -1, 'aria-selected': i === active}, subjectText(subject)));
  fill(byId('matches'), options, !matches.length && muted(error ?? 'No VM, pod or node matches.'),
    total > matches.length && h('span', {class: 'cut muted small'}, `The first ${matches.length} of ${whole(total)}. Type more to narrow them.`));
  byId('matches').hidden = !(open && q);
  input.setAttribute('aria-expanded', !byId('matches').hidden);
  input.setAttribute('aria-activedescendant', options[active]?.id ?? '');
  byId(`match-${active}`)?.scrollIntoView({block: 'nearest'});
}

async function search() {
  const typed = () => byId('search').value.trim(), q = typed();
  const answer = q ? await ask('search', {q}).catch(error => ({matches: [], error: error.message})) : {matches: []};
  if (q !== typed() || q === found.q && !found.error) return;
  [found, active] = [{q, ...answer}, -1];
  drawMatches();
}

byId('search').addEventListener('input', search);
byId('search').addEventListener('keydown', async event => {
  const step = {ArrowDown: 1, ArrowUp: -1}[event.key];
  if (step && found.matches.length) {
    event.preventDefault();
    active = ((active < 0 && step < 0 ? 0 : active) + step + found.matches.length) % found.matches.length;
    drawMatches();
  } else if (event.key === 'Enter') {
    await search();
    byId(`match-${Math.max(0, active)}`)?.click();
  }
});
byId('search').addEventListener('blur', ({relatedTarget}) => { if (relatedTarget && !byId('matches').contains(relatedTarget)) drawMatches(false); });
addEventListener('keydown', ({key}) => { if (key === 'Escape') drawMatches(false); });

// opener is where the focus goes back to when the explanation is closed.
let opener = null;

async function reveal() {
  await explain();
  if (!explained) return (opener?.isConnected ? opener : byId('search')).focus();
  byId('explanation').focus({preventScroll: true});
  scrollTo(0, 0);
}

addEventListener('click', ({target}) => {
  drawMatches(target === byId('search'));
  const followed = target.closest('a[href^="#"]');
  if (!followed) return;
  if (!byId('explanation').contains(followed)) opener = byId('matches').contains(followed) ? null : followed;
  if (followed.hash === location.hash) reveal();
});
addEventListener('hashchange', reveal);
