//! The table, and `results.json`.

use std::path::Path;

use serde::Serialize;

#[derive(Serialize)]
pub struct Figure {
    #[serde(skip)]
    pub name: String,
    pub ship: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub floor: Option<f64>,
    pub unit: Unit,
    /// The worst figure that meets every target of the case.
    #[serde(skip)]
    pub target: f64,
}

impl Figure {
    /// A time in milliseconds whose target is a multiple of its floor.
    pub fn against_floor(name: String, ship: f64, floor: f64, times_floor: f64) -> Self {
        Self { name, ship, floor: Some(floor), unit: Unit::Milliseconds, target: floor * times_floor }
    }
}

#[derive(Clone, Copy, Serialize)]
pub enum Unit {
    #[serde(rename = "ms")]
    Milliseconds,
    #[serde(rename = "per second")]
    PerSecond,
}

pub fn print_heading() {
    println!("{:<33}{:>12}{:>12}{:>12}  {:<11} result", "case", "ship", "floor", "target", "unit");
}

pub fn print(figure: &Figure) {
    let Figure { ref name, ship, floor, unit, target } = *figure;
    let (unit, gap, digits) = match unit {
        Unit::Milliseconds => ("ms", ship / target, 2),
        Unit::PerSecond => ("per second", target / ship, 0),
    };
    let floor = floor.map(|floor| format!("{floor:.digits$}")).unwrap_or_default();
    let result = if gap <= 1.0 { "met".to_owned() } else { format!("missed by {gap:.2}x") };
    println!("{name:<33}{ship:>12.digits$}{floor:>12}{target:>12.digits$}  {unit:<11} {result}");
}

pub fn write(figures: &[Figure], path: &Path) -> anyhow::Result<()> {
    let by_name: std::collections::BTreeMap<_, _> = figures.iter().map(|figure| (&figure.name, figure)).collect();
    Ok(std::fs::write(path, serde_json::to_string_pretty(&by_name)? + "\n")?)
}
