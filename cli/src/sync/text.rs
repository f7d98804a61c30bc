//! Reports and diffs, for a terminal.

use shiprel::manifest::Strategy;

use super::diff::Diff;
use super::report::{Report, offline};

/// The cells of one line, and the sentences under it.
type Row = (Vec<String>, Vec<String>);

pub fn report(report: &Report) -> String {
    let mutations = report.mutations.iter().map(|(name, write)| {
        let mut notes = write.proof.reasons.clone();
        if write.provable_kind != write.proof.kind {
            notes.push(format!("It could be declared {}.", write.provable_kind));
        }
        (cells([name, &write.proof.kind, &write.offline, &write.contract_hash]), notes)
    });
    let fields = report.patches.iter().flat_map(|(table, patch)| {
        patch.fields.iter().map(move |(column, field)| {
            let (name, set, inc) = (format!("{table}.{column}"), &field.proof.kind, field.inc_kind.as_deref());
            let line = cells([&name, set, inc.unwrap_or(""), offline(set, true), &field.contract_hash]);
            (line, field.proof.reasons.clone())
        })
    });
    let queries = report.queries.iter().map(|(name, query)| {
        let params: Vec<_> = query.params.iter().map(|(name, slot)| format!("{name} {}", slot.ty)).collect();
        let (call, strategy) =
            (format!("{name}({})", params.join(", ")), query.strategy().map_or("fetch", Strategy::name));
        let includes = query.includes.iter().map(|(path, table)| format!("Includes {table} along {path}."));
        (cells([&call, strategy, &query.returns]), query.reasons.iter().cloned().chain(includes).collect())
    });
    let tables = report.tables.iter().flat_map(|(name, table)| {
        let lines = table.access.iter().map(|access| {
            cells([name, &access.role, &access.routing, &access.topic.join(", "), &access.depends_on.join(", ")])
        });
        lines.chain(table.access.is_empty().then(|| cells([name, "", "", "", ""]))).map(|line| (line, Vec::new()))
    });
    let bundles = report.bundles.iter().map(|bundle| {
        let [minified, gzipped] =
            [bundle.minified_bytes, bundle.gzipped_bytes].map(|n| format!("{:.1} KB", n as f64 / 1e3));
        (cells([bundle.name, &minified, &gzipped, bundle.holds]), Vec::new())
    });
    let sections = [
        section(["MUTATION", "KIND", "OFFLINE", "CONTRACT"], mutations),
        section(["PATCH FIELD", "SET", "INC", "OFFLINE", "CONTRACT"], fields),
        section(["QUERY", "STRATEGY", "RETURNS"], queries),
        section(["TABLE", "ROLE", "ROUTES BY", "TOPIC", "DEPENDS ON"], tables),
        section(["BUNDLE", "MINIFIED", "GZIPPED", "HOLDS"], bundles),
    ];
    Some(sections.concat()).filter(|text| !text.is_empty()).unwrap_or_else(|| "Nothing is declared.".to_owned())
}

pub fn diff(diff: &Diff) -> String {
    let mut text = String::new();
    for (cause, reached) in &diff.demotions.0 {
        let rows = reached
            .iter()
            .map(|write| (cells([&write.subject, &write.from, &write.to, write.fate.name()]), Vec::new()));
        text += &format!("{cause}\n{}", section(["DEMOTED", "FROM", "TO", "QUEUED WRITES"], rows));
    }
    for (heading, is_break) in [("CHANGED", false), ("BROKEN", true)] {
        let changes = diff.changes.iter().filter(|change| change.is_break == is_break);
        let rows =
            changes.map(|change| (cells([&change.subject, &change.change]), Vec::from_iter(change.remedy.clone())));
        text += &section([heading, "HOW"], rows);
    }
    match diff.breaks() {
        0 if text.is_empty() => "Nothing has changed for clients.".to_owned(),
        0 => text + "Nothing breaks.",
        1 => text + "1 change breaks deployed clients or their queued writes.",
        breaks => format!("{text}{breaks} changes break deployed clients or their queued writes."),
    }
}

fn cells<const N: usize>(texts: [&str; N]) -> Vec<String> {
    texts.map(|text| if text.is_empty() { "-" } else { text }.to_owned()).into()
}

/// Aligned columns and a blank line, or nothing if there are no rows.
fn section<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = Row>) -> String {
    let rows: Vec<_> = [(cells(headings), Vec::new())].into_iter().chain(rows).collect();
    if rows.len() == 1 {
        return String::new();
    }
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|(line, _)| line[column].chars().count()).max().unwrap_or(0));
    let mut text = String::new();
    for (line, notes) in rows {
        let padded: Vec<_> = line.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        text += padded.join("  ").trim_end();
        text.extend(notes.iter().map(|note| format!("\n    {note}")));
        text.push('\n');
    }
    text + "\n"
}
