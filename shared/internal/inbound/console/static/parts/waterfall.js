import { h } from "../lib/dom.js";
import { duration, instant } from "../lib/format.js";
import { costOf, costText, figureText, tokensOf, usageText } from "../lib/usage.js";
import { approvalBadge } from "./approval.js";
import { toneOf } from "./widgets.js";

/** @typedef {{start: number, end: number}} Span In milliseconds since 1970. */

/** @param {API.Hop} hop */
function spanOfHop(hop) {
  const start = instant(hop.started_at);
  return { start, end: start + hop.latency_ms };
}

/**
 * @param {API.Hop[]} hops
 * @returns {Span}
 */
export function spanOfTrace(hops) {
  const spans = hops.map(spanOfHop);
  return { start: Math.min(...spans.map((span) => span.start)), end: Math.max(...spans.map((span) => span.end)) };
}

/**
 * @param {API.Attempt} attempt
 * @param {API.Hop} hop
 */
function spanOfAttempt(attempt, hop) {
  return { start: instant(attempt.started_at), end: attempt.ended_at ? instant(attempt.ended_at) : spanOfHop(hop).end };
}

/**
 * A length of time as a percentage of the axis.
 * @param {number} ms
 * @param {Span} whole
 */
const shareOf = (ms, whole) => `${Math.min(100, Math.max(0, (100 * ms) / (whole.end - whole.start || 1)))}%`;

/**
 * @param {Span} span
 * @param {Span} whole
 * @param {string} kind
 * @param {string} title
 */
function segment(span, whole, kind, title) {
  return h("span", {
    class: `segment ${kind}`, title: `${title}: ${duration(span.end - span.start)}`,
    "--from": shareOf(span.start - whole.start, whole), "--length": shareOf(span.end - span.start, whole),
  });
}

/**
 * @param {API.Attempt} attempt
 * @param {API.Hop} hop
 * @param {Span} whole
 */
function attemptSegment(attempt, hop, whole) {
  const tone = attempt.error && attempt.error.error_code !== "TASK_CANCELLED" ? "bad" : toneOf(hop.status);
  return segment(spanOfAttempt(attempt, hop), whole, tone, `Attempt ${attempt.number}`);
}

/**
 * Marks when the first piece of a streamed answer came.
 * @param {API.Attempt} attempt
 * @param {Span} whole
 */
function firstPieceMark({ number, started_at: startedAt, first_piece_at: firstPieceAt }, whole) {
  if (!firstPieceAt) return null;
  const at = instant(firstPieceAt);
  const title = `First piece: ${duration(at - instant(startedAt))} into attempt ${number}`;
  return h("span", { class: "first-piece", title, "--from": shareOf(at - whole.start, whole) });
}

/**
 * Shows the time that a hop has waited for a person.
 * @param {API.Approval} approval
 * @param {API.Hop} hop
 * @param {Span} whole
 */
function approvalSegment({ requested_at: requestedAt, decided_at: decidedAt }, hop, whole) {
  const span = { start: instant(requestedAt), end: decidedAt ? instant(decidedAt) : spanOfHop(hop).end };
  return segment(span, whole, "warn", "Waiting for approval");
}

/**
 * A hop's own tokens and cost. Below them is the sum with the hops under it, if they add anything.
 * @param {{usage?: API.Usage, total_usage?: API.Usage}} hop
 */
function usageCells({ usage, total_usage: total }) {
  const cells = (/** @type {API.Usage} */ figures, kind = "own", sign = "") => [
    h("span", { class: `number tokens ${kind}` }, sign, figureText(tokensOf(figures))),
    h("span", { class: `number cost ${kind}` }, costOf(figures) > 0 && [sign, costText(figures)]),
  ];
  const addsMore = total && (!usage || usageText(total) !== usageText(usage));
  return [...(usage ? cells(usage) : []), ...(addsMore ? cells(total, "sum soft", "Σ ") : [])];
}

/**
 * @param {API.Hop} hop
 * @param {Span} whole
 */
function hopLines(hop, whole) {
  const span = spanOfHop(hop);
  const tone = toneOf(hop.status);
  const firstPiece = hop.first_piece_ms !== undefined && `first piece after ${duration(hop.first_piece_ms)}`;
  const approval = hop.approvals?.at(-1);
  const line = h("span", { class: "lane" },
    h("span", { class: "label" }, h("span", { class: `dot ${tone}`, role: "img", "aria-label": hop.status }),
      h("strong", { title: hop.agent }, hop.agent || (hop.attempts.length || hop.error ? "router" : "fan-out")),
      h("span", { class: "text-bad" }, hop.error?.error_code ?? (approval && approvalBadge(approval)))),
    h("span", { class: "track" },
      segment(span, whole, `whole ${tone}`, "The whole hop"),
      hop.queued_ms > 0 && segment({ start: span.start, end: span.start + hop.queued_ms }, whole, "queued", "Queued"),
      hop.approvals?.map((each) => approvalSegment(each, hop, whole)),
      hop.attempts.map((attempt) => attemptSegment(attempt, hop, whole)),
      hop.attempts.map((attempt) => firstPieceMark(attempt, whole))),
    h("span", { class: "number" }, duration(hop.latency_ms)),
    usageCells(hop),
    h("span", { class: "why soft" }, [hop.retry_of && "a retry", hop.retried_as && "retried", hop.reason, firstPiece]
      .filter(Boolean).join(" · ")));
  if (hop.attempts.length < 2) return [line];

  return [line, ...hop.attempts.map((attempt) => {
    const { start, end } = spanOfAttempt(attempt, hop);
    return h("span", { class: "lane attempt soft" },
      h("span", { class: "label" }, h("span", {}, `Attempt ${attempt.number}`), h("span", {}, attempt.error?.error_code ?? attempt.agent)),
      h("span", { class: "track" }, attemptSegment(attempt, hop, whole), firstPieceMark(attempt, whole)),
      h("span", { class: "number" }, duration(end - start)),
      usageCells(attempt));
  })];
}

/**
 * The hops on one time axis. The arrow keys, Home and End move the selection.
 * @param {API.Hop[]} hops
 * @param {API.Hop} selected
 * @param {(hop: API.Hop) => string} keyOf
 * @param {(hop: API.Hop) => void} chosen
 */
export function waterfall(hops, selected, keyOf, chosen) {
  const whole = spanOfTrace(hops);
  let current = hops.indexOf(selected);
  const rows = hops.map((hop, i) => h("div", {
    class: "hop", role: "option", "aria-selected": String(i === current), tabindex: i === current ? 0 : -1,
    "data-key": `hop ${keyOf(hop)}`, "--depth": hop.depth, onclick: () => select(i),
  }, hopLines(hop, whole)));

  /**
   * @param {number} index
   * @returns {void}
   */
  function select(index) {
    Object.assign(rows[current], { ariaSelected: "false", tabIndex: -1 });
    Object.assign(rows[index], { ariaSelected: "true", tabIndex: 0 });
    current = index;
    chosen(hops[index]);
  }

  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const moves = { ArrowUp: current - 1, ArrowDown: current + 1, Home: 0, End: hops.length - 1 };
    const next = new Map(Object.entries(moves)).get(event.key);
    if (next === undefined || !rows[next]) return;
    event.preventDefault();
    rows[next].focus();
    select(next);
  };
  const key = (/** @type {string} */ kind, /** @type {string} */ meaning) => h("span", { class: "check" }, h("span", { class: `swatch ${kind}` }), meaning);
  const streamed = hops.some((hop) => hop.attempts.some((attempt) => attempt.first_piece_at));
  const held = hops.some((hop) => hop.approvals);
  const metered = hops.some((hop) => hop.usage);
  return h("div", { class: metered ? "metered" : undefined },
    h("div", { class: "lane axis soft", "aria-hidden": "true" }, h("span", {}, `From ${hops[0].sender}`),
      h("span", { class: "ticks" },
        [0, 0.5, 1].map((share) => h("span", {}, duration(share * (whole.end - whole.start))))),
      metered && [h("span", { class: "number tokens" }, "Tokens"), h("span", { class: "number cost" }, "Cost")]),
    h("div", { role: "listbox", "aria-label": "Hops", onkeydown }, rows),
    h("div", { class: "legend row soft" },
      key("queued", "queued"), key("good", "attempt"), key("bad", "failed attempt"),
      key("whole good", "between or after attempts"), streamed && key("first-piece", "first piece"),
      held && key("warn", "waiting for approval"), metered && h("span", {}, "Σ with the hops below")));
}
