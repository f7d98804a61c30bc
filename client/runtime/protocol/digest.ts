// The hashes of docs/reference/protocol.md, by which a node tells what a replica lacks.

import type { Cells } from "./wire.js";

const MAX_BUCKETS = 4096;
const ROWS_PER_BUCKET = 32;

export function bucketOf(cells: Cells, key: readonly number[], buckets: number): number {
  return xxh32(encode(key.map((at) => cells[at])), 0) & (buckets - 1);
}

export function digest(rows: readonly Cells[], key: readonly number[]): string {
  let buckets = 1;
  while (buckets < MAX_BUCKETS && buckets * ROWS_PER_BUCKET < rows.length) buckets *= 2;
  const sums = new Uint32Array(2 * buckets);
  for (const cells of rows) {
    const at = 2 * bucketOf(cells, key, buckets);
    const length = encode(cells);
    for (const half of [0, 1]) sums[at + half] = (sums[at + half] as number) + xxh32(length, half + 1);
  }
  return Array.from(sums, (sum) => sum.toString(16).padStart(8, "0")).join("");
}

const encoder = new TextEncoder();
// One buffer serves every row, since allocating costs more than hashing.
let bytes = new Uint8Array(1024);
let view = new DataView(bytes.buffer);

/** Puts the value's JSON in the buffer, and returns its length. */
function encode(value: unknown): number {
  const json = JSON.stringify(value);
  if (bytes.length < 3 * json.length) {
    bytes = new Uint8Array(6 * json.length);
    view = new DataView(bytes.buffer);
  }
  return encoder.encodeInto(json, bytes).written;
}

const PRIME_1 = 0x9e3779b1 | 0;
const PRIME_2 = 0x85ebca77 | 0;
const PRIME_3 = 0xc2b2ae3d | 0;
const PRIME_4 = 0x27d4eb2f;
const PRIME_5 = 0x165667b1;

/** xxHash32 of the buffer's first `length` bytes. */
function xxh32(length: number, seed: number): number {
  let at = 0;
  let hash = seed + PRIME_5;
  if (length >= 16) {
    let a = seed + PRIME_1 + PRIME_2;
    let b = seed + PRIME_2;
    let c = seed;
    let d = seed - PRIME_1;
    for (; at + 16 <= length; at += 16) {
      a = round(a, at);
      b = round(b, at + 4);
      c = round(c, at + 8);
      d = round(d, at + 12);
    }
    hash = rotate(a, 1) + rotate(b, 7) + rotate(c, 12) + rotate(d, 18);
  }
  hash += length;
  for (; at + 4 <= length; at += 4) hash = mix(hash, view.getInt32(at, true), PRIME_3, 17, PRIME_4);
  for (; at < length; at++) hash = mix(hash, view.getUint8(at), PRIME_5, 11, PRIME_1);
  hash = Math.imul(hash ^ (hash >>> 15), PRIME_2);
  hash = Math.imul(hash ^ (hash >>> 13), PRIME_3);
  return hash ^ (hash >>> 16);
}

function round(accumulator: number, at: number): number {
  return mix(accumulator, view.getInt32(at, true), PRIME_2, 13, PRIME_1);
}

function mix(hash: number, input: number, before: number, bits: number, after: number): number {
  return Math.imul(rotate(hash + Math.imul(input, before), bits), after);
}

function rotate(value: number, bits: number): number {
  return (value << bits) | (value >>> (32 - bits));
}
