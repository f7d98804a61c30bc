// The little of Node that the simulator uses. Its full types would change those of the browser's code.

declare module "node:child_process" {
  interface Child {
    readonly stdin: { write(text: string): void; end(): void; on(event: "error", run: () => void): void };
    readonly stdout: { setEncoding(name: string): { on(event: "data", run: (text: string) => void): void } };
    on(event: "error", run: (error: Error) => void): void;
    on(event: "close", run: () => void): void;
  }
  export function spawn(command: string, args: string[], options: { stdio: string[] }): Child;
}

declare module "node:process" {
  export const env: Readonly<Record<string, string | undefined>>;
  export function nextTick(run: () => void): void;
}
