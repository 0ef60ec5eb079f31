// A line chart of the daemon's history. Pointing at it shows the values of that moment.
import { duration, element, update } from "./format.js";

const HEIGHT = 160, TOP = 12, BOTTOM = HEIGHT - 20, LEFT = 54;
const COLORS = ["first", "second"];

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function roundUp(number) {
  const power = 10 ** Math.floor(Math.log10(number));
  return power * [1, 2, 3, 4, 5, 6, 8, 10].find(factor => factor * power >= number * 0.999);
}

export class Chart {
  // Each series has a name and a value(sample). The axis reaches at least `least`, so that noise looks like noise.
  constructor(figure, series, format, least) {
    Object.assign(this, { series, format, least, caption: element("figcaption", ""), svg: shape("svg", {}) });
    figure.append(this.caption, this.svg);
    this.svg.onpointermove = event => this.point(event.clientX - this.svg.getBoundingClientRect().left);
    this.svg.onpointerleave = () => this.point(undefined);
    new ResizeObserver(() => this.draw()).observe(figure);
  }

  show(samples, lengthMs) {
    Object.assign(this, { samples, lengthMs });
    this.draw();
  }

  point(x) {
    this.pointer = x;
    this.draw();
  }

  x(ageMs) {
    return LEFT + (this.width - LEFT) * Math.max(0, 1 - ageMs / this.lengthMs);
  }

  y(value) {
    return BOTTOM - (BOTTOM - TOP) * value / this.top;
  }

  peak(series) {
    return Math.max(0, ...this.samples.map(series.value));
  }

  axes() {
    const levels = [0, this.top / 2, this.top].flatMap(value => [
      shape("line", { x1: LEFT, x2: this.width, y1: this.y(value), y2: this.y(value) }),
      shape("text", { x: LEFT - 6, y: this.y(value) + 4, "text-anchor": "end" }, value ? this.format(value) : "0"),
    ]);
    const times = [[this.lengthMs, "start"], [this.lengthMs / 2, "middle"], [0, "end"]].map(([age, anchor]) =>
      shape("text", { x: this.x(age), y: HEIGHT - 3, "text-anchor": anchor },
            age ? `${duration(age / 1000)} ago` : "now"));
    return [...levels, ...times];
  }

  interruptions() {
    return shape("g", { class: "interruptions" }, ...this.samples.filter(sample => sample.interrupted).map(sample => {
      const x = Math.floor(this.x(sample.age_ms + sample.length_ms));
      return shape("rect", { x, y: TOP, width: Math.ceil(this.x(sample.age_ms)) - x, height: BOTTOM - TOP });
    }));
  }

  line(series, index) {
    const points = this.samples.map(sample => `${this.x(sample.age_ms)},${this.y(series.value(sample))}`);
    return shape("path", { class: COLORS[index], d: points.length ? `M${points[0]}L${points.join(" ")}` : "" });
  }

  pointed() {
    if (this.pointer === undefined) return undefined;
    const distance = sample => Math.abs(this.x(sample.age_ms) - this.pointer);
    return this.samples.toSorted((a, b) => distance(a) - distance(b))[0];
  }

  describe(sample) {
    const values = this.series.map((series, index) => element("span", `state ${COLORS[index]}`,
      `${series.name} ${this.format(sample ? series.value(sample) : this.peak(series))}`));
    const shaded = this.samples.some(each => each.interrupted) ? "; shaded: not streaming" : "";
    const note = sample ? `${duration(sample.age_ms / 1000)} ago${sample.interrupted ? ", not streaming" : ""}`
      : `Highest in this period${shaded}`;
    update(this.caption, [...values, element("span", "quiet", note)]);
  }

  draw() {
    this.width = this.svg.clientWidth - 1;
    if (!this.samples || this.width <= LEFT) return;
    this.top = roundUp(Math.max(this.least, ...this.series.map(series => this.peak(series))));
    const sample = this.pointed(), x = sample && this.x(sample.age_ms);
    const cursor = sample ? [shape("line", { class: "cursor", x1: x, x2: x, y1: TOP, y2: BOTTOM })] : [];
    const lines = this.series.map((series, index) => this.line(series, index)).reverse();
    update(this.svg, [this.interruptions(), ...this.axes(), ...lines, ...cursor]);
    this.describe(sample);
  }
}
