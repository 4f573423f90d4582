// Polls the daemon for the status page. URLs are relative, so that a proxy may add a prefix.

import { BYTES, COUNT, Chart, MICROSECONDS, element } from "./charts.js";

const POLL_MILLISECONDS = 1000, PATIENCE_MILLISECONDS = 5000, MOST_SHOWN = 100_000;
const STAGES = ["upload", "queue", "decode", "sort", "encode", "download"];
const JOB_ROUTES = "/v1/(?!info)[a-z]+";
const REFUSALS = {
  "busy (503)": "503",
  "too large (413)": "413",
  "denied (401, 403)": "401|403",
  "other 4xx": "4(?!01|03|13|99)..", // 499 is a client that hung up
};

const byId = (id) => document.getElementById(id);
const eachOf = (names, valueOf) => Object.fromEntries(names.map((name) => [name, valueOf(name)]));
const enginesOf = (device) => (device ? ["cpu", "vulkan"] : ["cpu"]);
const refusals = (statuses) => new RegExp(`^requests_total\\{route="${JOB_ROUTES}",status="(${statuses})"`);

// Interpolates within a bucket, as Prometheus's histogram_quantile does. NaN if no job ended.
function p99(stage, now, rate) {
  const bucket = (bound) => rate(`stage_seconds_bucket{stage="${stage}",le="${bound}"}`);
  const wanted = 0.99 * bucket("+Inf");
  if (!(wanted > 0)) return NaN;
  let lower = 0, below = 0;
  for (const upper of now.bounds) {
    const count = bucket(upper);
    if (count >= wanted) return lower + (upper - lower) * (wanted - below) / (count - below);
    [lower, below] = [Number(upper), count];
  }
  return lower;
}

// `now` gives a series' value, and `rate` its growth a second since the last poll.
// A chart whose values are null is hidden.
const charts = [
  ["Jobs a second", COUNT, (now, rate, device) =>
    eachOf(enginesOf(device), (engine) => rate(`jobs_total{engine="${engine}"}`))],
  ["Keys a second", COUNT, (now, rate, device) =>
    eachOf(enginesOf(device), (engine) => rate(`keys_total{engine="${engine}"}`))],
  ["Refusals a second", COUNT, (now, rate) =>
    eachOf(Object.keys(REFUSALS), (kind) => rate(refusals(REFUSALS[kind])))],
  ["p99 latency", MICROSECONDS, (now, rate) =>
    eachOf(["total", "queue", "sort"], (stage) => 1e6 * p99(stage, now, rate))],
  ["Mean latency by stage", MICROSECONDS, (now, rate) => eachOf(STAGES, (stage) =>
    1e6 * rate(`stage_seconds_sum{stage="${stage}"}`) / rate(`stage_seconds_count{stage="${stage}"}`))],
  ["Memory", BYTES, (now, rate, device) => ({
    jobs: now("memory_used_bytes"),
    "with pools": now("memory_resident_bytes"),
    shared: now("shared_bytes"),
    ...(device && { device: now("vulkan_memory_bytes") }),
  })],
  ["Jobs in a batch", COUNT, (now, rate, device) => device && ({
    mean: rate("vulkan_batch_jobs_sum") / rate("vulkan_batch_jobs_count"),
  })],
  ["Load", COUNT, (now) => ({
    "jobs in flight": now("jobs_in_flight"),
    queued: now(/^queue_depth/),
    connections: now("connections"),
  })],
].map(([title, units, valuesOf]) => ({ chart: new Chart(title, units), valuesOf }));

let token = "", previous;

class Locked extends Error {}

async function call(path, options = { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) }) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  return fetch(`.${path}`, { ...options, headers: { ...headers, ...options.headers }, cache: "no-store" });
}

async function get(path) {
  const reply = await call(path);
  if (reply.status === 401) throw new Locked();
  if (!reply.ok) throw new Error(`${path} answered ${reply.status}`);
  return reply;
}

// A function that sums the series which have a name, or match a pattern.
// Its `bounds` are the finite ones of the latency buckets, spelt as in their labels.
function readMetrics(text) {
  const series = [...text.matchAll(/^argsortd_(.+) (\S+)$/gm)];
  const bounds = [...text.matchAll(/_bucket\{stage="total",le="(\d.*)"/g)].map(([, bound]) => bound);
  const total = (wanted) => series
    .filter(([, name]) => (wanted instanceof RegExp ? wanted.test(name) : name === wanted))
    .reduce((sum, [, , value]) => sum + Number(value), 0);
  return Object.assign(total, { bounds });
}

function showCharts({ device }, now) {
  const seconds = performance.now() / 1000;
  const rate = (wanted) => {
    const growth = previous ? now(wanted) - previous.now(wanted) : NaN;
    return growth >= 0 ? growth / (seconds - previous.seconds) : NaN; // a restart resets counters
  };
  for (const { chart, valuesOf } of charts) {
    const values = valuesOf(now, rate, device);
    chart.figure.hidden = !values;
    if (values) chart.add(seconds, values);
  }
  previous = { now, seconds };
}

function showFacts({ version, engine, device, no_device: why, cpu, limits }, now) {
  const none = why ? `none: ${why}` : "none";
  const facts = {
    Device: device ? `${device.name} (${device.type}; ${device.driver})` : none,
    ...(device && {
      "Its health": `${device.available ? "working" : "lost"}; faults: ${now("vulkan_faults_total")}, ` +
        `jobs redone by the CPU: ${now("fallbacks_total")}`,
    }),
    Engine: `${engine}; CPU threads: ${cpu.threads} (${cpu.instructions})`,
    Memory: `${BYTES.format(limits.memory)} for jobs, ${BYTES.format(limits.max_shared)} to share`,
    Done: `${now(/^jobs_total/).toLocaleString("en")} jobs, ${COUNT.format(now(/^keys_total/))} keys`,
    Refused: `${now(refusals(Object.values(REFUSALS).join("|"))).toLocaleString("en")} requests`,
  };
  byId("version").textContent = version;
  byId("facts").replaceChildren(...Object.entries(facts)
    .flatMap(([name, value]) => [element("dt", name), element("dd", value)]));
}

function showRoutes({ operations }) {
  const menu = byId("route");
  menu.append(...operations.slice(menu.length).map((name) => element("option", `/v1/${name}`)));
}

function showHealth(trouble) {
  byId("health").textContent = trouble ?? "ready";
  byId("health").classList.toggle("good", !trouble);
}

async function refresh() {
  const ready = await call("/readyz");
  const trouble = ready.ok ? null : (await ready.json()).detail;
  if (!byId("unlock").hidden) return showHealth(trouble);
  const info = await (await get("/v1/info")).json();
  const now = readMetrics(await (await get("/metrics")).text());
  showRoutes(info);
  showFacts(info, now);
  showCharts(info, now);
  if (trouble) showHealth(trouble);
  else if (info.device?.available === false) showHealth("ready, but the device is lost");
  else showHealth(now("reload_failing") ? "ready, but a token or certificate file is bad" : null);
}

function askForToken(why) {
  byId("refusal").textContent = why;
  byId("unlock").hidden = false;
  byId("token").focus();
}

async function poll() {
  try {
    await refresh();
  } catch (error) {
    if (error instanceof Locked) askForToken(token ? "That token was refused." : "This daemon needs a token.");
    else showHealth(`out of reach: ${error.message}`);
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

function unlock(event) {
  event.preventDefault();
  const typed = byId("token").value.trim();
  if (!/^[ -~]*$/.test(typed)) return askForToken("A browser can send only tokens in ASCII.");
  token = typed;
  byId("unlock").reset();
  byId("unlock").hidden = true;
}

async function tryRequest(event) {
  event.preventDefault();
  const path = `${byId("route").value}?${new URLSearchParams(byId("query").value.trim())}`;
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: byId("body").value };
  const began = performance.now();
  byId("outcome").textContent = "sending";
  byId("reply").textContent = "";
  try {
    const reply = await call(path, options), text = await reply.text();
    const engine = reply.headers.get("Argsortd-Engine");
    const time = MICROSECONDS.format(1000 * (performance.now() - began));
    byId("outcome").textContent = `HTTP ${reply.status} in ${time}${engine ? `, by ${engine}` : ""}`;
    byId("reply").textContent = text.length > MOST_SHOWN ? `${text.slice(0, MOST_SHOWN)}…` : text;
  } catch (error) {
    byId("outcome").textContent = `no reply: ${error.message}`;
  }
}

byId("charts").append(...charts.map(({ chart }) => Object.assign(chart.figure, { hidden: true })));
byId("unlock").addEventListener("submit", unlock);
byId("try").addEventListener("submit", tryRequest);
poll();
