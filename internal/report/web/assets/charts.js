// The drawings of load against the band. Scores are in points, from 0 to 100.

const toneOf = ({score, low, hot}) => hot ? 'hot' : score <= low ? 'cold' : 'warm';
const roomIn = id => Math.max(240, (byId(id).clientWidth || byId(id).parentNode.clientWidth) - 34);
const largest = values => values.reduce((a, b) => Math.max(a, b ?? 0), 0);
const ceilingOf = values => Math.min(100, Math.max(20, Math.ceil((largest(values) + 2) / 10) * 10));

// gauge draws one node's score over its band, and where the score is going.
function gauge({from, to, low, high, tone}) {
  const at = value => Math.min(100, Math.max(0, value));
  const part = (kind, a, b) => h('div', {class: kind, style: {left: `${at(Math.min(a, b))}%`, width: `${Math.abs(at(b) - at(a))}%`}});
  const label = `${points(from)} to ${points(to)}; the band is ${points(low)} to ${points(high)}`;
  return h('div', {class: `gauge ${tone}`, role: 'img', title: label, 'aria-label': label},
    part('range', low, high), part('level', 0, Math.min(from, to)), part('change', from, to),
    from !== to && h('div', {class: 'mark', style: {left: `${at(to)}%`}}));
}

// frame returns a chart's scale and its grid.
function frame(width, height, ceiling, right = 4) {
  const box = {left: 28, right: width - right, top: 14, bottom: height - 22};
  const y = value => +(box.bottom - Math.min(value, ceiling) / ceiling * (box.bottom - box.top)).toFixed(1);
  const step = height > 200 || ceiling <= 50 ? 10 : 20;
  const grid = [];
  for (let value = 0; value <= ceiling; value += step) {
    grid.push(s('line', {class: 'grid', x1: box.left, x2: box.right, y1: y(value), y2: y(value)}),
      s('text', {x: box.left - 6, y: y(value) + 4, 'text-anchor': 'end'}, value));
  }
  return {...box, y, grid};
}

// skyline draws every node as a bar, the busiest first. A node is {name, score, low, high, tone}.
function skyline(nodes, width, ceiling = ceilingOf(nodes.flatMap(n => [n.score, n.high]))) {
  const height = 150, f = frame(width, height, ceiling);
  const sorted = nodes.toSorted((a, b) => b.score - a.score);
  const pitch = (f.right - f.left) / Math.max(1, sorted.length);
  const bar = pitch < 4 ? pitch + 0.5 : Math.min(pitch * 0.75, 56);
  const edge = key => sorted.flatMap((n, i) => [`${f.left + i * pitch},${f.y(n[key])}`, `${f.left + (i + 1) * pitch},${f.y(n[key])}`]);
  const labelled = sorted.every(n => n.name.length * 7 + 6 < pitch);
  return s('svg', {width, height, role: 'img', 'aria-label': `The load of ${count(nodes.length, 'node')} against the band`}, f.grid,
    s('polygon', {class: 'band', points: [...edge('high'), ...edge('low').reverse()].join(' ')}),
    sorted.map((n, i) => s('rect',
      {class: `bar ${n.tone}`, x: f.left + (i + 0.5) * pitch - bar / 2, width: bar, y: f.y(n.score), height: f.bottom - f.y(n.score)},
      s('title', {}, `${n.name}: ${points(n.score)}`))),
    s('polyline', {class: 'bound', points: edge('high').join(' ')}),
    labelled ? sorted.map((n, i) => s('text', {x: f.left + (i + 0.5) * pitch, y: height - 6, 'text-anchor': 'middle'}, n.name))
      : s('text', {x: f.left, y: height - 6}, `${count(nodes.length, 'node')}, the busiest first`));
}

// pathOf joins values over time, with a gap where one is missing.
const pathOf = (times, values, x, y) =>
  values.map((value, i) => value == null ? '' : `${values[i - 1] == null ? 'M' : 'L'}${x(times[i])},${y(value)}`).join('');

// areaOf shades what lies between two series.
function areaOf(kind, times, lower, upper, x, y) {
  const edge = values => values.map((value, i) => `${x(times[i])},${y(value)}`);
  return s('polygon', {class: kind, points: [...edge(upper), ...edge(lower).reverse()].join(' ')});
}

// laneWidth returns what is left of the room beside the longest of the labels. On a phone a label has a line of its own.
const laneWidth = (room, labels) => innerWidth <= 700 ? room : room - Math.min(340, 32 + 7 * Math.max(8, largest(labels.map(label => label.length))));

// legend names marks. An entry is [class of the swatch, text, its colour if the class has none].
const legend = entries => h('div', {class: 'legend small'}, entries.map(([kind, text, colour]) =>
  h('span', {}, h('i', {class: kind, style: colour ? {'--tone': colour} : {}}), text)));
