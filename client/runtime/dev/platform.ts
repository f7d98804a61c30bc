// `ship dev --offline` serves an index that takes its host from here.

import { platformHost as realHost } from "../platform.js";
import { withAirplane } from "./airplane.js";

export const platformHost: typeof realHost = (...given) => withAirplane(realHost(...given));
