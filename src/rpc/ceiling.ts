// What is known of a limit that shows itself only by refusing: on blocks in a range, calls in a batch, or addresses.

/** The search for the limit stops when it has been narrowed to this share. */
const CLOSE_ENOUGH = 0.15;
const MAX_PATIENCE = 16_384;

export interface Ceiling {
  /** The smallest size known to fail, and the largest below it that is known or said to work (0 if none is). */
  refused: number;
  accepted: number;
  /** Answers still to come before `refused` is tried again, since limits change and refusals can be misread. */
  left: number;
  patience: number;
}

/** The largest size worth trying. */
export function allowedBy(ceiling: Ceiling | undefined): number {
  if (!ceiling) return Number.POSITIVE_INFINITY;
  const { refused, accepted, left } = ceiling;
  if (left <= 0) return refused;
  if (accepted === 0) return Math.max(1, refused - 1);
  return refused - accepted <= accepted * CLOSE_ENOUGH ? accepted : Math.floor((accepted + refused) / 2);
}

export function afterAccepted(ceiling: Ceiling | undefined, size: number): Ceiling | undefined {
  if (!ceiling || size >= ceiling.refused) return undefined;
  return { ...ceiling, accepted: Math.max(ceiling.accepted, size), left: ceiling.left - 1 };
}

/** `works` is a size believed to be accepted. A limit that is found to hold is left alone for longer each time. */
export function afterRefused(ceiling: Ceiling | undefined, size: number, works: number, patience: number): Ceiling {
  const refused = Math.min(size, ceiling?.refused ?? size);
  const accepted = Math.max(0, ...[works, ceiling?.accepted ?? 0].filter((known) => known < refused));
  const earned = ceiling ? Math.min(MAX_PATIENCE, ceiling.patience * (ceiling.left <= 0 ? 4 : 1)) : 0;
  const next = Math.max(patience, earned);
  return { refused, accepted, left: next, patience: next };
}

/** After a refusal of `size` that may name the limit. A limit that is not below `size` is ignored. */
export function afterStated(ceiling: Ceiling | undefined, size: number, limit: number | undefined, works = 0): Ceiling {
  return limit !== undefined && limit < size
    ? afterRefused(ceiling, limit + 1, limit, 2048)
    : afterRefused(ceiling, size, works, 256);
}
