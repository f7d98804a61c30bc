const changes = (count) => (count === 1 ? "1 change" : `${count} changes`);
/** All that the elements say. Assign to it before they are shown, to reword or translate them. */
export const words = {
    loading: "Loading…",
    empty: "Nothing here yet.",
    stale: (as_of) => `As of ${new Date(as_of).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" })}`,
    unavailable: (failure) => `Cannot load this: ${failure.message}`,
    pending: "Waiting for confirmation",
    corrected: "Adjusted by the server",
    /** A list also gives the row's entry. */
    failed: (failure, _entry) => `Not saved: ${failure.message}`,
    retry: "Retry",
    dismiss: "Dismiss",
    connecting: "Connecting",
    live: "Live",
    lost: (failure) => !failure || failure.code === "network" || failure.code === "offline" ? "Offline" : `Offline: ${failure.message}`,
    toSend: (count) => `${changes(count)} to send`,
    notSaved: (count) => `${changes(count)} not saved`,
    outdated: "This page is out of date. Your changes are kept.",
    reload: "Reload",
    write: ({ name }) => name.replaceAll("_", " ").replace(/^./u, (first) => first.toUpperCase()),
    lostWrites: changes,
    willSend: "Will be sent",
    willAsk: "Will be sent, and may be refused",
    more: (count) => `and ${count} more`,
    retryAll: "Retry all",
    dismissAll: "Dismiss all",
};
