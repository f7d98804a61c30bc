export interface Format {
    /** It rises whenever what is stored changes shape. Code that finds a higher one leaves the database alone. */
    readonly version: number;
    readonly stores: readonly string[];
    readonly durability: IDBTransactionDurability;
}
export interface DatabaseOwner {
    /** The browser has thrown the data away. The next transaction finds an empty database. */
    cleared(): void;
    /** Another tab is wiping or upgrading the database, which is now closed for good. */
    superseded?(): void;
}
/** One database, opened when it is needed. */
export declare class Database {
    #private;
    constructor(name: string, format: Format, owner: DatabaseOwner);
    get closed(): boolean;
    assertOpen(): void;
    /** Gives what `run` returns, once all that it asked of the format's stores has committed. */
    transact<Stores extends IDBObjectStore[], T>(mode: IDBTransactionMode, run: (...stores: Stores) => T): Promise<T>;
    close(): void;
}
export declare function deleteDatabases(prefix: string): Promise<void>;
/** The keys of the form `[group, number or string]`. */
export declare function within(group: string): IDBKeyRange;
