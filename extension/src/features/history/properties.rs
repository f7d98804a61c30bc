//! What one change did to the values of a row's properties.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};
use shiprel::history::Image;

use super::events::Event;
use super::row_view::RowView;

/// By the id of the property.
#[derive(Default, Serialize)]
pub struct Properties(BTreeMap<String, Property>);

/// In a multi-select, `before` lists the options that were taken away, and `after` those that were added.
#[derive(Serialize)]
pub struct Property {
    #[serde(skip)]
    id: String,
    #[serde(rename = "type")]
    ty: String,
    before: Value,
    after: Value,
}

impl Properties {
    pub fn add(&mut self, change: Property) {
        let Some(known) = self.0.get_mut(&change.id) else {
            self.0.insert(change.id.clone(), change);
            return;
        };
        for (all, more) in [(&mut known.before, change.before), (&mut known.after, change.after)] {
            if let (Some(Value::Array(all)), Some(more)) = (all.get_mut("value"), more["value"].get(0))
                && !all.contains(more)
            {
                all.push(more.clone());
            }
        }
    }
}

impl Property {
    /// From an event of the table of values. Nothing, if the reader may not see the version that it made, or it left
    /// the value as it was.
    pub fn of(values: &RowView, Event { position, revision, .. }: &Event) -> Option<Self> {
        let image = Some(revision.image()).filter(|image| values.admits(image, *position))?;
        let text = |column| Some(values.value(Some(image), column, *position)["value"].as_str()?.to_owned());
        let (id, ty) = (text("property_id")?, text("type")?);
        let column = if ty.ends_with("select") { "option_id".to_owned() } else { format!("{ty}_value") };
        let side = |image: &Option<Image>| {
            let mut cell = image.as_ref().map_or(json!({ "state": "value", "value": null }), |image| {
                values.value(Some(image).filter(|image| values.admits(image, *position)), &column, *position)
            });
            if let Some(option) = cell.get_mut("value").filter(|_| ty == "multi_select") {
                *option = Some(option.take()).filter(|option| !option.is_null()).into_iter().collect();
            }
            cell
        };
        let (before, after) = (side(&revision.before), side(&revision.after));
        let is_change = before != after || revision.changed().contains(&column);
        (is_change && values.shows(image, &column)).then_some(Self { id, ty, before, after })
    }
}
