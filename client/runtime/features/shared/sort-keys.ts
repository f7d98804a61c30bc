// Keys that sort between two others by code point.
//
// A key is read as a fraction in base 62. Halving a gap costs a digit every six keys, so once a run of the highest
// or lowest digit shows that keys keep coming at one end, they are counted instead, with more digits as the run grows.

const DIGITS = [..."0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"];
const [LOWEST, MIDDLE, HIGHEST] = ["0", "V", "z"];

/** Random digits end each key, so that two clients who fill one gap do not tie. */
export const RANDOM_DIGITS = 4;

/** A key above `low` and below `high`, if there is one. Null is the end of the list. */
export function between(low: string | null, high: string | null, random: Uint8Array): string | undefined {
  const start = stem([...(low ?? "")], high === null ? undefined : [...high]);
  return start && start + Array.from(random, (byte) => DIGITS[1 + (byte % (DIGITS.length - 2))]).join("");
}

/** `count` keys in order, spread evenly between `low` and `high`. */
export function spread(
  low: string | null,
  high: string | null,
  count: number,
  random: Uint8Array,
): string[] | undefined {
  const start = between(low, high, random);
  const width = Math.ceil(Math.log(2 * count + 2) / Math.log(DIGITS.length));
  const step = Math.floor(DIGITS.length ** width / (count + 1));
  const spell = (value: number) =>
    Array.from({ length: width }, (_, at) => Math.floor(value / DIGITS.length ** (width - at - 1)) % DIGITS.length);
  const key = (_: unknown, at: number) => [start, ...spell((at + 1) * step).map((digit) => DIGITS[digit]), MIDDLE];
  return start === undefined ? undefined : Array.from({ length: count }, key).map((parts) => parts.join(""));
}

/** Text that is between the two whatever follows it. */
function stem(low: readonly string[], high: readonly string[] | undefined): string | undefined {
  if (!high) return above(low);
  let at = 0;
  while (at < high.length && low[at] === high[at]) at++;
  const [shared, under, over] = [high.slice(0, at).join(""), low[at], high[at]];
  if (over === undefined || rank(under) > rank(over)) return undefined;
  const rest = under === undefined ? below(high.slice(at)) : (middle(under, over) ?? under + above(low.slice(at + 1)));
  return rest && shared + rest;
}

function above(key: readonly string[]): string {
  const run = runOf(key, (letter) => rank(letter) >= rank(HIGHEST));
  if (!run || run === key.length) return key.slice(0, run).join("") + middle(key[run], undefined);
  const digits = padded(key, 2 * run + 1);
  const at = digits.findLastIndex((letter) => rank(letter) < rank(HIGHEST));
  const next = DIGITS.find((digit) => rank(digit) > rank(digits[at]));
  return digits.slice(0, at).join("") + next + LOWEST.repeat(digits.length - at - 1);
}

function below(key: readonly string[]): string | undefined {
  const run = runOf(key, (letter) => rank(letter) <= rank(LOWEST));
  if (run === key.length) {
    // Only a key that was made elsewhere has nothing but the lowest digits.
    return rank(key[0]) > rank("!") ? String.fromCodePoint(rank(key[0]) - 1) + MIDDLE : undefined;
  }
  if (!run) return middle(LOWEST, key[0]) ?? `${LOWEST}${HIGHEST}${HIGHEST}`;
  const digits = padded(key, 2 * run + 1);
  const at = digits.findLastIndex((letter) => rank(letter) > rank(LOWEST));
  const next = DIGITS.findLast((digit) => rank(digit) < rank(digits[at]));
  return digits.slice(0, at).join("") + next + HIGHEST.repeat(digits.length - at - 1);
}

/** The digit halfway between two letters, if any is between them. */
function middle(under: string | undefined, over: string | undefined): string | undefined {
  const digits = DIGITS.filter((digit) => rank(digit) > rank(under) && (!over || rank(digit) < rank(over)));
  return digits[digits.length >> 1];
}

function runOf(key: readonly string[], continues: (letter: string) => boolean): number {
  const end = key.findIndex((letter) => !continues(letter));
  return end < 0 ? key.length : end;
}

function padded(key: readonly string[], length: number): string[] {
  return Array.from({ length }, (_, at) => key[at] ?? LOWEST);
}

function rank(letter: string | undefined): number {
  return letter?.codePointAt(0) ?? -1;
}
