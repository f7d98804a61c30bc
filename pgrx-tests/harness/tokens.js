import { randomUUID } from "node:crypto";
import jwt from "jsonwebtoken";

export const SECRET = randomUUID();

export const secondsFromNow = (seconds) => Math.floor(Date.now() / 1000) + seconds;

/** A token for the user. A claim set to undefined is left out. */
export function tokenFor(user, claims = {}, secret = SECRET) {
  const payload = JSON.parse(JSON.stringify({ sub: user, exp: secondsFromNow(3600), ...claims }));
  return jwt.sign(payload, secret, { noTimestamp: true });
}
