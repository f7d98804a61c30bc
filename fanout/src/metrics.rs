//! The counters of `GET /metrics`. Every label comes from a fixed set, so none can hold a user's data.

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use shiprel::manifest::Kind;
use shiprel::rpc::{Path, Verdict};

/// The most corrections that one request can add, whatever it claims.
const MAX_CORRECTIONS: u64 = 1000;

type Counters<const N: usize> = Family<[(&'static str, &'static str); N], Counter>;

pub struct Metrics {
    registry: Registry,
    writes: Counters<2>,
    demotions: Counters<1>,
    corrections: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        let (writes, demotions, corrections) = (Counters::default(), Counters::default(), Counter::default());
        let mut registry = Registry::with_prefix("ship");
        registry.register("writes", "Writes that this node settled", writes.clone());
        registry.register("demotions", "Writes that did not keep the promise of their kind", demotions.clone());
        registry.register("corrections", "Predictions that clients report as corrected", corrections.clone());
        // An alert on an increase misses the first one of a series that was absent.
        for cause in ["refused", "weaker_kind"] {
            drop(demotions.get_or_create(&[("cause", cause)]));
        }
        Self { registry, writes, demotions, corrections }
    }
}

impl Metrics {
    pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

    pub fn count_write(&self, &Verdict { sent_as, ran_as, path, is_refused }: &Verdict) {
        let outcome = match path {
            Path::ContractChanged => "contract_changed",
            _ if is_refused => "refused",
            Path::Current => "applied",
            Path::Replayed => "replayed",
            Path::Migrated => "migrated",
        };
        let kind = ran_as.or(sent_as).map_or("unknown", Kind::name);
        self.writes.get_or_create(&[("kind", kind), ("outcome", outcome)]).inc();

        let cause = if sent_as.is_some() && ran_as > sent_as {
            "weaker_kind"
        } else if is_refused && sent_as.or(ran_as) == Some(Kind::Accepted) {
            "refused"
        } else {
            return;
        };
        self.demotions.get_or_create(&[("cause", cause)]).inc();
    }

    pub fn count_corrections(&self, claimed: u64) {
        self.corrections.inc_by(claimed.min(MAX_CORRECTIONS));
    }

    pub fn to_text(&self) -> String {
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("a String takes any write");
        text
    }
}
