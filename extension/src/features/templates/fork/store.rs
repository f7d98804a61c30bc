//! Inserts the copies, one statement for each table.

use pgrx::spi::quote_literal;

use super::cells::{Cells, as_table, over_arrays};
use crate::catalog::Catalog;
use crate::catalog::keys::Keys;
use crate::features::templates::plan::Step;

/// Refuses a foreign key that the caller sets to a row that they cannot read, as a mutation would.
pub fn check_targets(catalog: &Catalog, root: &Step, copy: &Cells, given: &[(usize, Option<String>)]) {
    let table = &root.table;
    for foreign in Keys::of(table).foreign {
        let place = |name: &String| root.columns.iter().position(|column| column.name == *name);
        let Some(places) = foreign.parts.iter().map(|(part, _)| place(&part.name)).collect::<Option<Vec<_>>>() else {
            continue;
        };
        if !given.iter().any(|(place, _)| places.contains(place)) || places.iter().any(|place| copy[*place].is_none()) {
            continue;
        }
        let parent = catalog.table(foreign.parent.0);
        let matches = (foreign.parts.iter().zip(&places))
            .map(|((part, its), place)| format!("parent.{} {} given.c{place}", parent.named(its).sql, part.equals));
        let (rows, arrays) = as_table(root, &places, [copy].into_iter());
        let sql = format!(
            "SELECT ship.refuse_reference({}) FROM {rows} WHERE NOT EXISTS (SELECT FROM {} parent WHERE {})",
            [&table.schema, &table.name, &foreign.name, &parent.name].map(quote_literal).join(", "),
            parent.sql,
            matches.collect::<Vec<_>>().join(" AND ")
        );
        over_arrays(&sql, arrays.len()).count(&arrays);
    }
}

pub fn insert(steps: &[Step], copies: &[Vec<Cells>]) {
    let all = || steps.iter().zip(copies).enumerate().filter(|(_, (_, rows))| !rows.is_empty());
    for (position, (step, rows)) in all() {
        let places: Vec<_> = step.stored().map(|column| step.place(&column.name)).collect();
        let late = late_places(position, step);
        let value = |place: &usize| if late.contains(place) { "NULL".to_owned() } else { format!("c{place}") };
        let (given, arrays) = as_table(step, &places, rows.iter());
        let sql = format!(
            "INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE SELECT {} FROM {given}{}",
            step.table.sql,
            list(&places, ", ", |place| step.sql(*place).to_owned()),
            list(&places, ", ", value),
            if position > 0 { step.on_conflict() } else { String::new() }
        );
        over_arrays(&sql, arrays.len()).count(&arrays);
    }
    for (position, (step, rows)) in all() {
        let late = late_places(position, step);
        let pointing = rows.iter().filter(|row| late.iter().any(|place| row[*place].is_some()));
        if pointing.clone().next().is_none() {
            continue;
        }
        let key: Vec<_> = step.table.key.iter().map(|name| step.place(name)).collect();
        let (given, arrays) = as_table(step, &[&key[..], &late].concat(), pointing);
        let sql = format!(
            "UPDATE {} own SET {} FROM {given} WHERE {}",
            step.table.sql,
            list(&late, ", ", |place| format!("{} = given.c{place}", step.sql(*place))),
            list(&key, " AND ", |place| format!("own.{} = given.c{place}", step.sql(*place)))
        );
        over_arrays(&sql, arrays.len()).count(&arrays);
    }
}

/// The columns that point to a table whose copies come later, and that can be null until then.
fn late_places(position: usize, step: &Step) -> Vec<usize> {
    let is_in = |name: &String, is_later: bool| {
        let mut links = step.links.iter().filter(|link| (link.step > position) == is_later);
        links.any(|link| link.on.iter().any(|(own, _)| own == name))
    };
    let late = step.stored().map(|column| &column.name).filter(|name| is_in(name, true) && !is_in(name, false));
    late.filter(|name| !step.table.named(name).not_null).map(|name| step.place(name)).collect()
}

fn list(places: &[usize], separator: &str, spell: impl Fn(&usize) -> String) -> String {
    places.iter().map(spell).collect::<Vec<_>>().join(separator)
}
