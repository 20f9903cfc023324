import { useLayoutEffect, useRef } from "preact/hooks";
import type { Chart, WhyQuery } from "../../protocol";
import { useReply } from "../../store/hooks";
import { Snippet } from "../parts/CopyButton";
import { Tiles } from "../parts/Gallery";
import { Callout, Loading } from "../parts/Status";

const MOST_ROWS = 12;
const STRONGEST = 6;

/** What in the feeds moved one score. */
export function Why({ query, subject }: { query: WhyQuery; subject: string }) {
  const { reply, error, loading } = useReply("why", query, { fresh: true });
  const root = useRef<HTMLElement>(null);
  function reveal() {
    const panel = root.current?.closest(".gw-tabpanel");
    if (loading || !panel || !root.current) return;
    // The classes above it stay in sight, to be clicked next.
    const [seen, own] = [panel.getBoundingClientRect(), root.current.getBoundingClientRect()];
    const top = (root.current.closest(".gw-classes") ?? root.current).getBoundingClientRect().top;
    if (own.bottom > seen.bottom) panel.scrollBy({ top: Math.min(own.bottom - seen.bottom, top - seen.top - 4) });
  }
  useLayoutEffect(reveal, [loading]);
  return (
    <section class="gw-why" aria-label="Why" aria-busy={loading} ref={root} onLoadCapture={reveal}>
      <b>Why {subject}?</b>
      {error && <Callout tone="note">{error}</Callout>}
      {loading && !reply && <Loading />}
      {reply && (
        <>
          {reply.pictures.length > 0 && <Tiles tiles={reply.pictures} columns={2} smooth />}
          {reply.charts.map((chart) => (
            <Bars key={chart.title} chart={chart} />
          ))}
          <small class="gw-muted">{reply.notes.join(" ")}</small>
          <details>
            <summary class="gw-link gw-fine">The same in Python</summary>
            <Snippet text={reply.python} label="Copy this code" />
          </details>
        </>
      )}
    </section>
  );
}

/** Few bars are rows. Many stand side by side, above rows for the strongest. */
function Bars({ chart: { title, bars } }: { chart: Chart }) {
  const isLong = bars.length > MOST_ROWS;
  const rows = isLong ? bars.toSorted((a, b) => Math.abs(b.share) - Math.abs(a.share)).slice(0, STRONGEST) : bars;
  return (
    <figure class="gw-bars">
      <figcaption class="gw-muted gw-fine">{title}</figcaption>
      {isLong && (
        <svg viewBox={`0 -1 ${bars.length} 2`} preserveAspectRatio="none" role="img" aria-label={title}>
          {bars.map(({ label, share, text }, at) => (
            <path key={at} d={`M${at + 0.08} 0v${-share}h.84V0z`} data-against={share < 0}>
              <title>{`${label}: ${text}`}</title>
            </path>
          ))}
        </svg>
      )}
      {rows.map(({ label, share, text }, at) => (
        <div key={at} class="gw-bar-row" data-against={share < 0} style={`--share:${Math.abs(share) * 50}%`}>
          <span title={label}>{label}</span>
          <i />
          <span class="gw-code">{text}</span>
        </div>
      ))}
    </figure>
  );
}
