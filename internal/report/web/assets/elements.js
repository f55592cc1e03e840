// Elements that both pages are made of. Names and reasons come from the cluster,
// so they only ever become text nodes and attribute values, never markup.

const byId = id => document.getElementById(id);

// legible spells out control characters and the marks that reverse the writing direction.
const legible = text => String(text).replace(/[\p{Cc}\p{Cf}]/gu, c => `\\u{${c.codePointAt(0).toString(16)}}`);

function nodesOf(children) {
  const kept = children.flat(Infinity).filter(child => child || child === 0);
  return kept.map(child => child instanceof Node ? child : new Text(legible(child)));
}

const handlers = ['onclick', 'oninput', 'onpointermove'];

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === 'style') for (const [key, css] of Object.entries(value)) element.style.setProperty(key, css);
    else if (handlers.includes(name)) element[name] = value;
    else if (value !== undefined) element.setAttribute(name, value);
  }
  for (const child of nodesOf(children)) element.append(child);
  return element;
}

const identityOf = node => `${node.nodeName} ${node.dataset?.key ?? node.getAttribute?.('class')}`;

// inUse reports whether a node holds the keyboard's focus or an end of the selection.
const inUse = node => [document.activeElement, getSelection().anchorNode, getSelection().focusNode].some(held => node.contains(held));

// fill gives an element these children by changing only what differs, so that focus, selection and scroll survive.
// Siblings are matched by their data-key or, without one, by tag and class in order.
function fill(element, ...children) {
  const spare = Map.groupBy([...element.childNodes], identityOf);
  const wanted = nodesOf(children).map(fresh => {
    const old = spare.get(identityOf(fresh))?.shift();
    return old ? patch(old, fresh) : fresh;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  let next = element.firstChild;
  for (const node of wanted) {
    // To move a node is to remove it, so the others are moved around one that is in use.
    if (node === next || node.parentNode === element && inUse(node)) next = node.nextSibling;
    else element.insertBefore(node, next);
  }
  return element;
}

function patch(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const {name, value} of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    // The content policy forbids the attribute, and allows the property.
    if (name === 'style') old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  for (const name of handlers) old[name] = fresh[name];
  return fill(old, [...fresh.childNodes]);
}

const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const s = (tag, attributes = {}, ...children) => build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

const points = value => value == null ? '–' : value.toFixed(1);
const whole = value => value.toLocaleString('en');
const count = (n, noun) => `${whole(n)} ${noun}${n === 1 ? '' : 's'}`;
const muted = (...text) => h('span', {class: 'muted'}, text);
const chip = (text, tone = '', hint) => h('span', {class: `chip ${tone}`, title: hint && legible(hint)}, text);
const title = (text, hint, ...tools) => h('div', {class: 'title'}, h('h2', {}, text), h('span', {class: 'muted small'}, hint), tools);
const tile = (label, value, hint, tone = '') =>
  h('div', {class: `tile ${tone}`}, muted(label), h('strong', {}, value), h('span', {class: 'muted small'}, hint));

function span(seconds) {
  const total = Math.max(0, Math.round(seconds));
  const [days, hours, minutes, rest] = [Math.floor(total / 86400), Math.floor(total / 3600) % 24, Math.floor(total / 60) % 60, total % 60];
  return [days && `${days}d`, hours && `${hours}h`, minutes && `${minutes}m`, total < 3600 && rest && `${rest}s`].filter(Boolean).join(' ') || '0s';
}

const reasonLine = reason => h('div', {}, chip(reason.code, 'unknown'), reason.message);
const named = text => h('span', {class: 'name'}, text);

// some lists a few names, or one if they are long, and counts the others.
function some(names, most = names[0].length > 30 ? 1 : 4) {
  return names.slice(0, most).join(', ') + (names.length > most ? ` and ${whole(names.length - most)} more` : '');
}

// section fills one of the page's sections, and hides one that has nothing to show.
function section(id, ...children) {
  byId(id).hidden = !fill(byId(id), children).firstChild;
}

const pageRows = 15;
// What the reader has done to each list. Each page's own draw() shows it.
const shownRows = new Map(), filters = new Map();

// paged returns the first items of a list, and a button for more. The row that has the focus stays, wherever it has sunk to.
function paged(list, items, keyOf, first = pageRows) {
  const shown = shownRows.get(list) ?? first, focused = document.activeElement?.closest('tr, .lane')?.dataset.key;
  const rows = items.filter((item, i) => i < shown || focused && keyOf?.(item) === focused);
  const more = () => { shownRows.set(list, shown + 100); draw(); };
  return [rows, items.length > rows.length && h('button', {class: 'more', onclick: more}, `Show more (${whole(items.length - rows.length)} left)`)];
}

// table draws the first rows of a list. A column is [title, cell of an item, class]. keyOf tells an item from the others.
function table(list, columns, items, {empty, keyOf, first} = {}) {
  if (!items.length) return muted(empty);
  const [rows, more] = paged(list, items, keyOf, first);
  const cell = (item, [name, content, kind]) => h('td', {class: kind, 'data-title': name}, content(item));
  return h('div', {'data-key': list},
    h('div', {class: 'scroll'}, h('table', {},
      h('thead', {}, h('tr', {}, columns.map(([name, , kind]) => h('th', {class: kind, scope: 'col'}, name)))),
      h('tbody', {}, rows.map(item => h('tr', {'data-key': keyOf?.(item)}, columns.map(column => cell(item, column))))))),
    more);
}

// filterBox is for a list that is too long to read. filtered keeps the items whose texts hold every word typed in it.
const filterBox = (list, label, items) => (items.length > pageRows || filters.get(list)) && h('input', {
  type: 'search', placeholder: label, 'aria-label': label,
  oninput: ({target}) => { filters.set(list, target.value.toLowerCase()); draw(); },
});

function filtered(list, items, textsOf) {
  const words = (filters.get(list) ?? '').split(' ');
  return items.filter(item => words.every(word => textsOf(item).join(' ').toLowerCase().includes(word)));
}

// Charts are laid out in pixels.
addEventListener('resize', () => draw());
