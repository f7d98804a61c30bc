/** Turns chunks of a stream of server-sent events into events. It looks at each character once. */
export function eventParser(onEvent: (name: string, data: string) => void): (chunk: string) => void {
  let partial = "";
  let name = "";
  let data: string | undefined;

  function line(text: string): void {
    if (text.startsWith("data:")) data = data === undefined ? text.slice(5) : `${data}\n${text.slice(5)}`;
    else if (text.startsWith("event:")) name = text.slice(6).trim();
    else if (text === "" || text === "\r") {
      if (data !== undefined) onEvent(name, data);
      name = "";
      data = undefined;
    }
  }

  return (chunk) => {
    let start = 0;
    for (let end = chunk.indexOf("\n"); end >= 0; end = chunk.indexOf("\n", start)) {
      line(partial + chunk.slice(start, end));
      partial = "";
      start = end + 1;
    }
    partial += chunk.slice(start);
  };
}
