// Polls /status and /history, and shows them.
import { Chart } from "./chart.js";
import { bytes, count, duration, element, percent, setText, short, update, whole } from "./format.js";

const POLL_MS = 2000, TIMEOUT_MS = 3000, RATE_MS = 5000, RULES_A_PAGE = 50, FEW_REASONS = 5;
const TONES = { broken: "bad", sweeping: "busy", owed: "busy", prefilling: "busy", live: "good" }; // worst first
const STATES = Object.keys(TONES);
const LAG_CAUSES = { stream: "the binlog to be read", writes: "the cache to take writes", queries: "queries",
                     lookups: "lookups", resync: "a resync" };
const SHOWN_LAG_S = 1; // a rule that lags less gets no note

const view = { span: 0, page: 0, allReasons: false };
const last = { status: null, spans: null, at: null, failure: null };

const $ = selector => document.querySelector(selector);
const text = (content, tone = "") => element("span", tone, content);
const row = (...cells) => element("tr", "", ...cells.map(parts => element("td", "", ...parts)));
const perSecond = (number, ms) => number * 1000 / Math.max(ms, 1000);

const charts = [
  new Chart($("#delay"), [{ name: "Lag", value: sample => sample.lag_ms / 1e3 },
                          { name: "Commit to cache", value: sample => sample.latency_us / 1e6 }], duration, 0.1),
  new Chart($("#rate"), [{ name: "Rows/s", value: sample => perSecond(sample.rows, sample.length_ms) },
                         { name: "Keys/s", value: sample => perSecond(sample.effects, sample.length_ms) }],
            short, 10),
];

function judge({ status, failure, at }) {
  if (failure) {
    const age = at ? `What follows is from ${at.toLocaleString()}. ` : "";
    return ["bad", "Not answering", `${age}This page keeps trying.`, [failure]];
  }
  if (!status.healthy) return ["bad", "Unhealthy", "Keys may be stale.", status.problems];
  if (status.standing_by) return ["busy", "Standing by", "Another daemon has the lock.", []];
  if (!status.ready) return ["busy", "Healthy, not ready", "Work is under way.", status.waiting_for];
  const meaning = status.has_source ? "Streaming, with no resync or prefill pending." : "Serving the embedded store only.";
  return ["good", "Healthy", meaning, []];
}

function showHealth() {
  const [tone, verdict, meaning, reasons] = judge(last);
  document.title = `${verdict} · stoker`;
  $("#health").className = `card ${tone}`;
  setText($("#verdict"), verdict);
  setText($("#meaning"), meaning);
  update($("#reasons"), reasons.slice(0, view.allReasons ? Infinity : FEW_REASONS).map(why => element("li", "", why)));
  const { warnings = [], audit } = last.status ?? {}, findings = audit?.recent_ratio < 1 ? [audit.finding] : [];
  update($("#warnings"), [...warnings, ...findings].map(what => element("li", "busy", `Warning: ${what}`)));
  $("#all-reasons").hidden = reasons.length <= FEW_REASONS;
  setText($("#all-reasons"), view.allReasons ? "Show fewer" : `Show all ${whole(reasons.length)}`);
}

function figure(name, value, note, tone = "") {
  return element("div", "card", element("dt", "", name), element("dd", `figure ${tone}`, value),
                 element("dd", "quiet", note));
}

function recentRate(field) {
  const samples = last.spans[0].samples.filter(sample => sample.age_ms < RATE_MS);
  const sum = name => samples.reduce((total, sample) => total + sample[name], 0);
  return short(perSecond(sum(field), sum("length_ms")));
}

const lagTone = seconds => seconds > last.status.lag_limit_seconds ? "bad" : "";

function lagFigure({ source, applied, lag_seconds, lag_cause }) {
  if (!source.streaming) return figure("Lag", "unknown", "not streaming", "bad");
  const note = lag_seconds < SHOWN_LAG_S ? `${applied.file} at ${applied.offset}`
    : `waiting for ${LAG_CAUSES[lag_cause]}`;
  return figure("Lag", duration(lag_seconds), note, lagTone(lag_seconds));
}

function queueFigure({ rules, spilled_bytes }) {
  const sum = name => rules.reduce((total, rule) => total + rule[name], 0);
  return figure("Queued", count(sum("queued_writes"), "write"),
                `${bytes(sum("queued_bytes"))}; ${count(sum("cold_keys"), "key")} to read again; ` +
                `${bytes(spilled_bytes)} on disk`);
}

function showFigures(status) {
  const { ledger, late_pass, audit } = status;
  update($("#figures"), [
    lagFigure(status),
    figure("Rows a second", recentRate("rows"), `${recentRate("effects")} keys a second`),
    queueFigure(status),
    figure("Ledger", count(ledger.entries, "key"), `${bytes(ledger.bytes)} of ${bytes(ledger.limit_bytes)}`),
    figure("Late pass", `${count(late_pass.entries, "key")} waiting`,
           `${whole(late_pass.passes)} done, ${whole(late_pass.repairs)} repaired`),
    audit.checked ? figure("Audit", percent(audit.recent_ratio), "of recent keys were right",
                           audit.recent_ratio < 1 ? "bad" : "")
      : figure("Audit", "none", "no key checked yet"),
  ]);
}

function showCharts() {
  const { samples, length_ms } = last.spans[view.span];
  // A sample that has only just begun would end each line with a false dip.
  const shown = samples.filter((sample, i) => sample.age_ms <= length_ms && (sample.length_ms >= 1000 || i === 0));
  for (const chart of charts) chart.show(shown, length_ms);
}

function storeNotes({ hits, misses, items, bytes: used, limit_bytes, evictions }) {
  const reads = hits + misses, memory = `${bytes(used)} of ${bytes(limit_bytes)}`;
  return [text(reads ? `${percent(hits / reads)} hits in ${count(reads, "read")}` : "No reads"),
          text(`${count(items, "item")}, ${memory}, ${whole(evictions)} evicted`, "quiet")];
}

function cacheRow(cache) {
  const [state, tone] = !cache.up ? ["down", "bad"] : cache.problem ? ["failing", "bad"] : ["up", "good"];
  return row([text(state, `state ${tone}`)], [text(cache.name)], [text(cache.server)],
             [text(whole(cache.writes)), cache.backlog && text(`${whole(cache.backlog)} waiting`, "quiet")],
             [cache.problem && text(cache.problem, "bad"), ...cache.store ? storeNotes(cache.store) : [],
              cache.prefix && text(`Prefix ${cache.prefix}`, "quiet"),
              cache.refused && text(`${count(cache.refused, "value")} refused`, "busy")]);
}

// The time left rests on the server's estimate of the table. Without one, the bar shows no share.
function prefillNotes({ state, prefill: { begun, rows, rows_per_second, seconds_left } }) {
  if (state !== "prefilling") return [rows && text(`${count(rows, "row")} prefilled`)];
  if (!begun) return [text("Waiting for its turn")];
  const bar = element("progress", "");
  if (seconds_left) bar.value = rows / (rows + rows_per_second * seconds_left);
  const left = seconds_left ? `, about ${duration(seconds_left)} left` : "";
  return [bar, text(`${count(rows, "row")}, ${short(rows_per_second)} a second${left}`)];
}

function queueNotes({ lag_seconds, lag_cause, queued_writes, queued_bytes, cold_keys }) {
  return [lag_seconds >= SHOWN_LAG_S &&
            text(`${duration(lag_seconds)} behind, waiting for ${LAG_CAUSES[lag_cause]}`, lagTone(lag_seconds)),
          queued_writes && text(`${count(queued_writes, "write")} queued, ${bytes(queued_bytes)}`),
          cold_keys && text(`${count(cold_keys, "key")} to read again`)];
}

function activityNotes({ changes, writes, seconds_since_change, deletes }) {
  return [text(`${count(changes, "change")}, ${count(writes, "write")}`),
          changes && text(`the last ${duration(Math.max(1, Math.round(seconds_since_change)))} ago`, "quiet"),
          deletes?.sampled && text(`${whole(deletes.found)} of ${count(deletes.sampled, "delete")} found a key`),
          deletes?.unmatched && text("May not match the application's keys", "busy")];
}

function ruleRow(rule) {
  return row([text(rule.state, `state ${TONES[rule.state]}`)], [text(rule.name), element("code", "quiet", rule.key)],
             [text(rule.cache), text(rule.server, "quiet")], activityNotes(rule), [text(whole(rule.resyncs))],
             [...queueNotes(rule), ...rule.prefill ? prefillNotes(rule) : [],
              rule.reads && text(count(rule.reads, "read")),
              rule.failed_reads && text(count(rule.failed_reads, "failed read"), "bad"),
              rule.skipped_keys && text(`${count(rule.skipped_keys, "key")} that the cache cannot hold`, "busy"),
              rule.disowned_keys && text(`${count(rule.disowned_keys, "change")} outside its owns`),
              rule.cause && text(`Latest resync: ${rule.cause}`, "quiet")]);
}

function matchingRules() {
  const words = $("#filter").value.toLowerCase().split(/\s+/);
  const matches = ({ name, key, cache, server, state }) => {
    const all = [name, key, cache, server, state].join(" ").toLowerCase();
    return words.every(word => all.includes(word));
  };
  // A rule that is over max_lag comes next to the broken ones, whatever its state.
  const rank = rule => rule.state !== "broken" && lagTone(rule.lag_seconds) ? 0.5
    : 2 * STATES.indexOf(rule.state) - Boolean(rule.prefill?.begun || rule.deletes?.unmatched);
  return last.status.rules.filter(matches).sort((a, b) => rank(a) - rank(b));
}

function showRules() {
  const rules = matchingRules(), pages = Math.max(1, Math.ceil(rules.length / RULES_A_PAGE));
  view.page = Math.min(view.page, pages - 1);
  const first = view.page * RULES_A_PAGE, shown = rules.slice(first, first + RULES_A_PAGE);
  update($("#tally"), STATES.flatMap(state => {
    const number = last.status.rules.filter(rule => rule.state === state).length;
    return number ? [text(`${whole(number)} ${state}`, `state ${TONES[state]}`)] : [];
  }));
  update($("#rules tbody"), shown.map(ruleRow));
  const range = `${whole(first + 1)} to ${whole(first + shown.length)} of ${whole(rules.length)}`;
  setText($("#shown"), !rules.length ? "No rule matches." : pages > 1 ? range : "");
  $("#rules").hidden = !rules.length;
  $("#pager").hidden = pages === 1;
  $("#previous").disabled = view.page === 0;
  $("#next").disabled = view.page === pages - 1;
}

function show() {
  const { status, failure } = last;
  showHealth();
  if (!status) return;
  const source = status.source.address && `source ${status.source.address}`;
  const uptime = !failure && `up ${duration(Math.max(1, status.uptime_seconds))}`;
  setText($("#about"), [status.version, uptime, source].filter(Boolean).join(" · "));
  $("main").hidden = false;
  $("main").classList.toggle("outdated", Boolean(failure));
  $("#stream").hidden = !status.has_source;
  $("#rule-list").hidden = !status.rules.length;
  showFigures(status);
  showCharts();
  update($("#caches tbody"), status.caches.map(cacheRow));
  showRules();
}

async function load(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(`HTTP ${response.status}: ${(await response.text()).slice(0, 200)}`);
  return response.json();
}

function explain(error) {
  if (error.name === "TimeoutError") return `No reply within ${duration(TIMEOUT_MS / 1000)}.`;
  return error.name === "TypeError" ? "The connection failed. Is stoker running?" : error.message;
}

async function poll() {
  try {
    const [status, { fields, spans }] = await Promise.all([load("status"), load("history")]);
    for (const span of spans)
      span.samples = span.samples.map(values => Object.fromEntries(fields.map((name, i) => [name, values[i]])));
    Object.assign(last, { status, spans, at: new Date(), failure: null });
  } catch (error) {
    last.failure = explain(error);
  }
  setTimeout(poll, POLL_MS);
  show();
}

function change(settings) {
  Object.assign(view, settings);
  show();
}

$("#filter").oninput = () => change({ page: 0 });
$("#previous").onclick = () => change({ page: view.page - 1 });
$("#next").onclick = () => change({ page: view.page + 1 });
$("#all-reasons").onclick = () => change({ allReasons: !view.allReasons });
for (const button of $("#spans").children) {
  button.onclick = () => {
    for (const each of $("#spans").children) each.setAttribute("aria-pressed", each === button);
    change({ span: Number(button.value) });
  };
}
poll();
