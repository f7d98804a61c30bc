// What a page and the worker say to each other.

export interface Report {
  /** Where the tab was opened. */
  readonly address: string;
  readonly fallback: string | undefined;
  readonly files: readonly Wanted[];
  /** Whether `files` has all that the page loaded. */
  readonly isWhole: boolean;
}

export interface Wanted {
  readonly url: string;
  /** Without it, the shell is not stored at all. */
  readonly isRequired: boolean;
}

export type Answer = { readonly stored: readonly string[] } | { readonly problem: string };
