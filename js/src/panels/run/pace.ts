import type { RunStatus } from "../../protocol";

const [FIRST_MS, LIVELY_MS, LONGEST_MS] = [2, 100, 500];

/**
 * How long to wait before asking about a run again. Each message makes JupyterLab redraw its busy signs, which takes
 * time from the run on a small machine. So a long run is asked about less often, until its end is due.
 */
export function progressPause({ seconds, progress }: Pick<RunStatus, "seconds" | "progress">, turn: number): number {
  const ms = 1000 * seconds;
  const remaining = progress > 0 ? (ms * (1 - progress)) / progress : Number.POSITIVE_INFINITY;
  return Math.min(FIRST_MS * 2 ** turn, LONGEST_MS, Math.max(LIVELY_MS, Math.min(ms / 4, remaining)));
}
