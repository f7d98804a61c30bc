export interface ShellOptions {
    /** The worker's URL. The default is the generated `service-worker.js`. */
    readonly worker?: string | URL;
    /** The pages that the worker answers for. The default is `/`. */
    readonly scope?: string;
    /** A page to store in place of this one, and to open offline at any address in the scope that has none stored. */
    readonly fallback?: string;
    /** Files that the page may load later, and must have offline. */
    readonly files?: readonly string[];
}
/**
 * Stores this page with its scripts, styles, fonts and images, so that it opens without a network. Call it at every
 * load. Resolves with the URLs that are stored, and goes on to store what the page loads later.
 */
export declare function installShell(options?: ShellOptions): Promise<readonly string[]>;
/** Stops the worker that answers for this page, and deletes what it has stored. */
export declare function removeShell(): Promise<void>;
