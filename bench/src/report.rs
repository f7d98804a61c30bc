//! The table, `results.json` and the chart.

use std::fmt::Write;
use std::path::Path;

use serde::Serialize;

#[derive(Serialize)]
pub struct Figure {
    #[serde(skip)]
    name: String,
    ship: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    zero: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    floor: Option<f64>,
    unit: Unit,
    /// The worst figure that meets every target of the case.
    #[serde(skip)]
    target: Option<f64>,
    #[serde(skip)]
    is_charted: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Unit {
    #[serde(rename = "ms")]
    Milliseconds,
    #[serde(rename = "per second")]
    PerSecond,
    #[serde(rename = "KB")]
    Kilobytes,
    #[serde(rename = "MB")]
    Megabytes,
}

impl Figure {
    pub fn new(name: impl Into<String>, ship: f64, unit: Unit) -> Self {
        Self { name: name.into(), ship, zero: None, floor: None, unit, target: None, is_charted: true }
    }

    /// A time in milliseconds whose target is a multiple of its floor.
    pub fn against_floor(name: String, ship: f64, floor: f64, times_floor: f64) -> Self {
        Self::new(name, ship, Unit::Milliseconds).beside(floor).no_worse_than(floor * times_floor)
    }

    /// Keeps it off the chart, since its clock starts later than a user's would.
    pub fn uncharted(self) -> Self {
        Self { is_charted: false, ..self }
    }

    pub fn beside(self, floor: f64) -> Self {
        Self { floor: Some(floor), ..self }
    }

    pub fn no_worse_than(self, limit: f64) -> Self {
        let target = self.target.filter(|target| self.times_worse(limit, *target) > 1.0).unwrap_or(limit);
        Self { target: Some(target), ..self }
    }

    /// Its target is to be this many times better, if Zero was run.
    pub fn against_zero(self, zero: Option<f64>, times: f64) -> Self {
        let Some(figure) = zero else { return self };
        let limit = if self.unit == Unit::PerSecond { figure * times } else { figure / times };
        Self { zero, ..self }.no_worse_than(limit)
    }

    fn times_worse(&self, figure: f64, other: f64) -> f64 {
        if self.unit == Unit::PerSecond { other / figure } else { figure / other }
    }
}

pub fn print_heading() {
    println!("{:<38}{:>12}{:>12}{:>12}{:>12}  {:<11} result", "case", "ship", "zero", "floor", "target", "unit");
}

pub fn print(figure: &Figure) {
    let Figure { ref name, ship, zero, floor, unit, target, .. } = *figure;
    let digits = if unit == Unit::PerSecond { 0 } else { 2 };
    let cell = |value: Option<f64>| value.map_or(" ".repeat(12), |value| format!("{value:>12.digits$}"));
    let result = match target.map(|target| figure.times_worse(ship, target)) {
        Some(gap) if gap > 1.0 => format!("missed by {gap:.2}x"),
        Some(_) => "met".to_owned(),
        None => String::new(),
    };
    let unit = serde_json::json!(unit);
    println!(
        "{name:<38}{}  {:<11} {result}",
        [Some(ship), zero, floor, target].map(cell).concat(),
        unit.as_str().unwrap_or_default()
    );
}

pub fn write(figures: &[Figure], folder: &Path) -> anyhow::Result<()> {
    let by_name: std::collections::BTreeMap<_, _> = figures.iter().map(|figure| (&figure.name, figure)).collect();
    std::fs::write(folder.join("results.json"), serde_json::to_string_pretty(&by_name)? + "\n")?;
    Ok(std::fs::write(folder.join("chart.svg"), chart(figures)?)?)
}

/// A bar for each case that Zero ran, on a logarithmic scale from equal to 1,000 times.
fn chart(figures: &[Figure]) -> Result<String, std::fmt::Error> {
    let leads: Vec<_> = figures
        .iter()
        .filter(|figure| figure.is_charted)
        .filter_map(|figure| Some((&figure.name, figure.times_worse(figure.zero?, figure.ship))))
        .collect();
    let (height, width_of) = (60 + 26 * leads.len(), |times: f64| (140.0 * times.log10()).max(0.0));
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 {height}" font-family="sans-serif" font-size="13">"#
    );
    let title = "How many times better than Zero, on a logarithmic scale";
    writeln!(svg, r#"<title>{title}</title><rect width="660" height="{height}" fill="white"/>"#)?;
    writeln!(svg, r#"<text x="180" y="24" font-weight="bold">{title}</text>"#)?;
    for ((name, times), y) in leads.into_iter().zip((56..).step_by(26)) {
        let (top, width) = (y - 14, width_of(times));
        write!(svg, r#"<text x="170" y="{y}" text-anchor="end">{name}</text>"#)?;
        write!(svg, r#"<rect x="180" y="{top}" width="{width:.0}" height="18" fill="teal"/>"#)?;
        writeln!(svg, r#"<text x="{:.0}" y="{y}">{times:.1}×</text>"#, 186.0 + width)?;
    }
    Ok(svg + "</svg>\n")
}
