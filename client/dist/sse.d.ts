/** Turns chunks of a stream of server-sent events into events. It looks at each character once. */
export declare function eventParser(onEvent: (name: string, data: string) => void): (chunk: string) => void;
