// Numbers as people read them, and elements whose strings are only ever text.

const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const PRECISE = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const whole = number => WHOLE.format(number);
export const short = number => SHORT.format(number);
export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

// Rounded down, so that one stale key in a million is not 100%.
export const percent = ratio => `${Math.floor(ratio * 1000) / 10}%`;

function scaled(number, units) {
  const [size, unit] = units.findLast(([size]) => number >= size) ?? units[0];
  return `${PRECISE.format(number / size)} ${unit}`;
}

export const duration = seconds => scaled(seconds, [[1e-3, "ms"], [1, "s"], [60, "min"], [3600, "h"], [86400, "d"]]);
export const bytes = size => scaled(size, [[1, "B"], [2 ** 10, "KB"], [2 ** 20, "MB"], [2 ** 30, "GB"]]);

// Children that are false or empty are left out.
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

// Keeps the children that have not changed, and with them what the reader has selected.
export function update(parent, children) {
  children.forEach((child, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

export const setText = (parent, text) => update(parent, [new Text(text)]);
