// The colours of boxes: by kind of frame, or in a comparison by what changed.

import { changeOf, weightOf } from "./samples.js";

/** @import { Face } from "./boxes.js" */
/** @import { Amount } from "./samples.js" */

/**
 * Hue, saturation, and lightness on a light page and on a dark one.
 * @typedef {[number, number, number, number]} Tone
 */

/** @type {Record<Face["kind"] | "match", Tone>} */
const TONES = {
  native: [23, 92, 74, 36],
  inlined: [45, 88, 80, 25],
  managed: [152, 48, 70, 28],
  mark: [220, 8, 82, 32],
  group: [215, 55, 86, 32],
  match: [285, 85, 80, 46],
};

/** A change of fewer standard deviations than this is drawn as none. */
const NOISE_DEVIATIONS = 3;

/**
 * @param {Tone} tone
 * @param {boolean} dark
 */
function toneColour([hue, saturation, onLight, onDark], dark) {
  return dark
    ? `hsl(${hue} ${saturation * 0.7}% ${onDark}%)`
    : `hsl(${hue} ${saturation}% ${onLight}%)`;
}

/**
 * A number from -1 to 1 that depends on the text alone.
 * @param {string} text
 */
function scatter(text) {
  let hash = 0;
  for (const character of text.slice(-64))
    hash = Math.imul(hash ^ character.charCodeAt(0), 0x9e3779b1);
  return hash / 2 ** 31;
}

/**
 * A function keeps its shade wherever it appears, and differs a little from its neighbours.
 * @param {keyof typeof TONES} kind
 * @param {string} name
 * @param {boolean} dark
 */
export function kindColour(kind, name, dark) {
  const [hue, saturation, onLight, onDark] = TONES[kind];
  const shift = scatter(name);
  return toneColour([hue + 5 * shift, saturation, onLight + 2 * shift, onDark - shift], dark);
}

/**
 * Whether sampling alone could have made the difference, taking counts to be Poisson.
 * @param {Amount} amount
 * @param {number} step what one sample weighs
 */
export function isNoise(amount, step) {
  return Math.abs(changeOf(amount)) <= NOISE_DEVIATIONS * Math.sqrt(weightOf(amount) * step);
}

/**
 * Red for growth and blue for shrinkage, deeper as the change nears the whole.
 * @param {Amount} amount
 * @param {number} step
 * @param {boolean} dark
 */
export function changeColour(amount, step, dark) {
  if (isNoise(amount, step)) return toneColour([220, 10, 89, 24], dark);
  const change = changeOf(amount) / Math.max(amount.before, amount.after);
  const strength = Math.sqrt(Math.abs(change));
  const hue = change > 0 ? 5 : 212;
  return toneColour([hue, 40 + 50 * strength, 90 - 24 * strength, 24 + 18 * strength], dark);
}
