// Elements that both pages are made of. Names and reasons come from the cluster,
// so they only ever become text nodes and attribute values, never markup.

const byId = id => document.getElementById(id);

// legible spells out control characters and the marks that reverse the writing direction.
const legible = text => String(text).replace(/[\p{Cc}\p{Cf}]/gu, c => `\\u{${c.codePointAt(0).toString(16)}}`);

function fill(element, ...children) {
  const kept = children.flat(Infinity).filter(child => child || child === 0);
  element.replaceChildren(...kept.map(child => child instanceof Node ? child : legible(child)));
  return element;
}

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === 'style') for (const [key, css] of Object.entries(value)) element.style.setProperty(key, css);
    else if (typeof value === 'function') element.addEventListener(name, value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  return fill(element, children);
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
  const [hours, minutes, rest] = [Math.floor(total / 3600), Math.floor(total / 60) % 60, total % 60];
  return [hours && `${hours}h`, minutes && `${minutes}m`, !hours && rest && `${rest}s`].filter(Boolean).join(' ') || '0s';
}

const pageRows = 15;
// shownRows remembers how far each table was opened, so that a refresh does not close it.
const shownRows = new Map();

// table draws the first rows of a list. A column is [title, cell of an item, class].
function table(key, columns, items, empty) {
  const holder = h('div');
  const draw = () => {
    const shown = shownRows.get(key) ?? pageRows;
    const more = () => { shownRows.set(key, shown + 100); draw(); };
    fill(holder,
      h('div', {class: 'scroll'}, h('table', {},
        h('thead', {}, h('tr', {}, columns.map(([name, , kind]) => h('th', {class: kind, scope: 'col'}, name)))),
        h('tbody', {}, items.slice(0, shown).map(item =>
          h('tr', {}, columns.map(([, cell, kind]) => h('td', {class: kind}, cell(item)))))))),
      items.length > shown && h('button', {class: 'more', click: more}, `Show more (${whole(items.length - shown)} left)`));
    return holder;
  };
  return items.length ? draw() : muted(empty);
}

// filterBox calls back with a test of whether some texts hold what was typed.
const filterBox = (label, changed) => h('input', {
  type: 'search', placeholder: label, 'aria-label': label,
  input: ({target}) => changed(texts => texts.join(' ').toLowerCase().includes(target.value.trim().toLowerCase())),
});

// onResize redraws when the width changes, since charts are laid out in pixels.
function onResize(draw) {
  let width = innerWidth;
  addEventListener('resize', () => {
    if (width !== innerWidth) draw();
    width = innerWidth;
  });
}
