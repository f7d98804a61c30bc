// What the tabs of one user share, and what they say to each other. One leads: it has the stream, and numbers and
// sends the writes. The others follow its reports.
/** Keys name a write in every tab, and sort by when it was made. */
export function keyMaker(tab, now) {
    let last = 0;
    return () => {
        last = Math.max(last + 1, now() * 1000);
        return `${String(last).padStart(16, "0")} ${tab}`;
    };
}
/** The tab that made a write. */
export function authorOf({ key }) {
    return key?.slice(key.indexOf(" ") + 1);
}
/** Another leader may give an id to another write. */
export function nameOf(record) {
    return (record.kind !== "lost" && record.key) || String(record.id);
}
