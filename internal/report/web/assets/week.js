// The heat map of the past week. Times are in UTC, as in the balancer's reasons.

// A level begins at so many percent of a node's cores. From 75 on, workloads begin to wait.
const levels = [0, 15, 30, 45, 60, 75, 90];
const levelOf = percent => levels.findLastIndex(level => percent >= level);
const inUTC = options => new Intl.DateTimeFormat('en-GB', {timeZone: 'UTC', ...options});
const [dayFormat, momentFormat] = [inUTC({weekday: 'short'}), inUTC({weekday: 'short', hour: '2-digit', minute: '2-digit'})];

// heatMap draws the nodes of a week that pass a test, the highest peak first, in a list of that name.
function heatMap(list, week, room, keep = () => true) {
  const stepMillis = 1000 * week.stepSeconds, stepsInDay = 86400 / week.stepSeconds, steps = 7 * stepsInDay;
  const timeOf = step => Date.parse(week.end) - (steps - 1 - step) * stepMillis;
  const nodes = week.nodes.filter(keep).map(({name, cpu}) => {
    const past = Uint8Array.from(atob(cpu), byte => byte.charCodeAt(0));
    return {name, past, first: steps - past.length, peak: largest(past)};
  }).sort((a, b) => b.peak - a.peak);
  if (!nodes.length) return muted('No node matches.');

  const width = laneWidth(room, nodes.map(n => `${n.name} 100% Mon 00:00`)), x = step => +(step * width / steps).toFixed(1);
  const midnights = Array.from({length: steps}, (_, step) => step).filter(step => timeOf(step) % 86400e3 === 0);
  const reading = (node, step) => `${node.past[step - node.first]}% ${momentFormat.format(timeOf(step))}`;
  // One path holds all of a node's steps at one level, so that a row is a handful of elements.
  const cells = node => [...Map.groupBy(node.past.keys(), i => levelOf(node.past[i]))].sort(([a], [b]) => a - b).map(([level, at]) =>
    s('path', {class: `cells level-${level}`, d: at.map(i => `M${x(node.first + i)},0H${x(node.first + i + 1)}v18H${x(node.first + i)}z`).join('')}));
  const point = node => ({currentTarget, offsetX}) => {
    const step = Math.min(steps - 1, Math.floor(offsetX / width * steps));
    fill(currentTarget.querySelector('title'), step < node.first ? 'no history' : `${reading(node, step)} UTC`);
  };
  const lane = node => {
    const peak = reading(node, node.first + node.past.lastIndexOf(node.peak));
    return h('div', {class: 'lane', 'data-key': node.name}, h('span', {class: 'label'}, nodeLink(node.name), h('span', {class: 'peak muted'}, peak)),
      s('svg', {width, height: 18, role: 'img', 'aria-label': `Its peak was ${peak} UTC`, onpointermove: point(node)}, s('title'),
        s('rect', {class: 'no-history', x: 0.5, y: 0.5, width: width - 1, height: 17}), cells(node),
        midnights.map(step => s('line', {class: 'midnight', x1: x(step), x2: x(step), y1: 0, y2: 18}))));
  };
  const [shown, more] = paged(list, nodes, n => n.name, 10);
  return h('div', {class: 'week', 'data-key': list},
    h('div', {class: 'lane axis'}, h('span', {class: 'label muted'}, h('span', {}, 'Node'), h('span', {}, 'Peak')),
      s('svg', {width, height: 14, 'aria-hidden': true},
        midnights.filter(step => x(step) < width - 26).map(step => s('text', {x: x(step) + 2, y: 11}, dayFormat.format(timeOf(step)))))),
    shown.map(lane),
    legend([
      ...levels.map((from, level) => [`level-${level}`, level + 1 < levels.length ? `${from}–${levels[level + 1]}%` : `${from}% and over`]),
      ...nodes.some(n => n.first > 0) ? [['absent', 'no history']] : [],
    ]),
    more);
}
