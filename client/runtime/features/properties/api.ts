import type { Live } from "../../api/live.js";
import type { Entry } from "../../api/states.js";

/** The value of each type of property. A select's is the id of an option. */
export interface PropertyValues {
  text: string;
  number: string;
  boolean: boolean;
  date: string;
  timestamp: string;
  select: string;
  multi_select: readonly string[];
}

export type PropertyType = keyof PropertyValues;

/** What `set` takes for each type. */
export interface PropertyArguments extends Omit<PropertyValues, "number" | "timestamp" | "multi_select"> {
  number: string | number | bigint;
  timestamp: string | Date;
  multi_select: never;
}

/** As much of a definition as the helpers need. */
export interface Property<Type extends PropertyType = PropertyType> {
  readonly id: string;
  readonly type: Type;
}

/** One row's value of one property, in the state of its least settled part. */
export type PropertyCell = {
  [Type in PropertyType]: {
    readonly type: Type;
    readonly value: PropertyValues[Type];
    readonly state: Entry<unknown>["state"];
  };
}[PropertyType];

/** The user-defined fields of a table that `ship.properties` declares. */
export interface Properties<Key, Scope, Definitions> {
  /** The properties of a scope that are not archived, in order, each with its options. */
  definitions(scope: Scope): Definitions;
  /** Each row's cells by the id of their property. Only these properties' values come to the client. */
  values(visible: readonly Property[]): Live<ReadonlyMap<Key, Readonly<Record<string, PropertyCell | undefined>>>>;
  /** With no `sort_key`, it comes after those that the client holds. So does an option. */
  define<Type extends PropertyType>(
    scope: Scope,
    definition: { readonly name: string; readonly type: Type; readonly sort_key?: string },
  ): Property<Type>;
  /** Returns the option's id. */
  addOption(property: Property, label: string, sort_key?: string): string;
  /** Null clears the value. */
  set<Type extends PropertyType>(key: Key, property: Property<Type>, value: PropertyArguments[Type] | null): void;
  /** Changes a multi-select in one mutation, and leaves its other options as they are. */
  choose(
    key: Key,
    property: Property,
    change: { readonly add?: readonly string[]; readonly remove?: readonly string[] },
  ): void;
  rename(property: Property, name: string): void;
  /** Its values stay, and come back when it is restored. */
  archive(property: Property): void;
  restore(property: Property): void;
  renameOption(property: Property, option: string, label: string): void;
  /** It is no longer offered. The values that name it stay. */
  archiveOption(property: Property, option: string): void;
  /**
   * Has the server add a property of another type, migrate the values and archive this one, all at once.
   * `stranded` counts the rows whose value did not carry over whole.
   */
  retype<Type extends PropertyType>(
    property: Property,
    type: Type,
  ): Promise<{ readonly property: Property<Type>; readonly stranded: number }>;
}
