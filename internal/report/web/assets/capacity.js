// Whether the cluster can bear a loss of nodes.

const percent = value => value == null ? '–' : `${Math.round(value)}%`;

// The question is a number of nodes, a label, or a label and its value.
const lossOf = ({lose}) => /^\d+$/.test(lose) ? count(Number(lose), 'node') : lose.includes('=') ? lose : `one ${lose}`;

function capacityTile(capacity) {
  const {stranded} = capacity.losses[0];
  const hint = stranded ? `${count(stranded, 'workload')} would have no node` : capacity.sampled ? 'in each case that was tried' : 'all would find a node';
  return tile(`Can lose ${lossOf(capacity)}`, capacity.bearable ? 'Yes' : 'No', hint, capacity.bearable ? 'warm' : 'hot');
}

const lossColumns = [
  ['If this is lost', loss => loss.nodes?.length === 1 && loss.name === loss.nodes[0] ? nodeLink(loss.name) : named(loss.name)],
  ['Restarts', loss => whole(loss.workloads), 'number'],
  ['Without a node', loss => loss.stranded ? chip(whole(loss.stranded), 'hot') : 0, 'number'],
  ['CPU', loss => percent((loss.used ?? loss.requested).cpu), 'number'],
  ['Memory', loss => percent((loss.used ?? loss.requested).memory), 'number'],
  ['Busiest receiver', ({busiest}) => busiest && [nodeLink(busiest.name), ` at ${percent(busiest.cpu)} of its CPU`], 'prose titled'],
];

const strandedColumns = [
  ['Workload', subjectLink],
  ['Why not', w => [w.reasons.map(reasonLine), w.nearest && h('div', {class: 'muted small'}, `on ${w.nearest}, which comes nearest`)], 'prose'],
];

function drawCapacity(capacity) {
  if (!capacity) return section('capacity');
  const {losses, stranded, spare, historyHours} = capacity;
  const basis = !losses[0].used ? 'requests' : historyHours ? `the peak CPU of the last ${span(3600 * historyHours)}` : 'present use';
  section('capacity', title('Capacity', [`the load on the nodes that remain, by ${basis}, as of `, clock(capacity.time), ' ago']),
    h('p', {class: 'verdict'}, capacity.verdict),
    spare.length > 0 && h('p', {}, `It could bear such a loss even with ${some(spare)} emptied and switched off.`),
    table('losses', lossColumns, losses, {keyOf: loss => loss.name, first: 3}),
    stranded.length > 0 && [h('h3', {}, `Without a node if ${losses[0].name} is lost`), table('stranded', strandedColumns, stranded, {keyOf: addressOf, first: 5})],
    capacity.notes?.map(note => h('div', {class: 'small'}, reasonLine(note.reason))));
}
