// A test reporter that gives each failure one line, so that the end of a log names every cause.
import { relative } from "node:path";

export default async function* failures(events) {
  for await (const { type, data } of events) {
    const error = type === "test:fail" && data.details.error;
    if (!error || error.failureType === "subtestsFailed") continue;
    const cause = (error.cause?.message ?? error.message).replace(/\s+/g, " ").slice(0, 400);
    yield `${relative("", data.file ?? "")}:${data.line} (${error.failureType}) ${cause}\n`;
  }
}
