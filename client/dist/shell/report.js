// What a page and the worker say to each other.
export {};
