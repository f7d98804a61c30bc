export interface Format {
    /** It rises whenever what is stored changes shape. Code that finds a higher one leaves the database alone. */
    readonly version: number;
    readonly stores: readonly string[];
    readonly durability: IDBTransactionDurability;
}
/** One database, opened when it is needed. */
export declare class Database {
    #private;
    /** `cleared` is called when the browser has thrown the data away. The next transaction finds an empty database. */
    constructor(name: string, format: Format, cleared: () => void);
    get closed(): boolean;
    /** Gives what `run` returns, once all that it asked of the format's stores has committed. */
    transact<Stores extends IDBObjectStore[], T>(mode: IDBTransactionMode, run: (...stores: Stores) => T): Promise<T>;
    close(): void;
}
export declare function deleteDatabases(prefix: string): Promise<void>;
/** The keys of the form `[group, number]`. */
export declare function within(group: string): IDBKeyRange;
