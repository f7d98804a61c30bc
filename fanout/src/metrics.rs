//! The figures of `GET /metrics`. Every label comes from a fixed set, so none can hold a user's data.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};
use shiprel::manifest::Kind;
use shiprel::protocol::rpc::{Path, Verdict};

use crate::engine::{Caller, RerunFailure, RerunResult};

/// The most corrections that one request can add, whatever it claims.
const MAX_CORRECTIONS: u64 = 1000;

type Counters<const N: usize> = Family<[(&'static str, &'static str); N], Counter>;

pub struct Metrics {
    registry: Registry,
    writes: Counters<2>,
    demotions: Counters<1>,
    corrections: Counter,
    pub resyncs: Counter,
    pub partial_resyncs: Counter,
    pub snapshots: Counter,
    pub view_reads: Counter,
    reruns: Counters<1>,
    rerun_time: Histogram,
    pub stale_results: Gauge,
    pub result_age: Gauge<f64, AtomicU64>,
    pub lag: Histogram,
    pub retained_wal: Gauge,
    pub reading: Gauge,
    pub streams: Gauge,
    pub queued: Gauge,
    pub memory: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let (writes, demotions, corrections) = (Counters::default(), Counters::default(), Counter::default());
        let mut registry = Registry::with_prefix("ship");
        registry.register("writes", "Writes that this node settled", writes.clone());
        registry.register("demotions", "Writes that did not keep the promise of their kind", demotions.clone());
        registry.register("corrections", "Predictions that clients report as corrected", corrections.clone());
        let (resyncs, lag) = (Counter::default(), Histogram::new(exponential_buckets(0.000_25, 4.0, 10)));
        let [retained_wal, reading, streams, queued, memory] = [(); 5].map(|()| Gauge::default());
        registry.register("joins", "Times that a stream was brought up to date", resyncs.clone());
        let [partial_resyncs, snapshots, view_reads] = [(); 3].map(|()| Counter::default());
        registry.register(
            "amendments",
            "Queries of which a resync read only the rows under some parents",
            partial_resyncs.clone(),
        );
        registry.register("snapshots", "Scopes that a resync read whole", snapshots.clone());
        registry.register("view_reads", "Lookups and selects that views asked Postgres for", view_reads.clone());
        registry.register_with_unit(
            "commit_lag",
            "From a commit until every stream has it queued",
            Unit::Seconds,
            lag.clone(),
        );
        registry.register_with_unit("retained_wal", "The WAL that the readers hold", Unit::Bytes, retained_wal.clone());
        registry.register("reading", "Whether this node has the log", reading.clone());
        registry.register("streams", "Open streams", streams.clone());
        registry.register_with_unit("queue", "What is unsent on all streams", Unit::Bytes, queued.clone());
        registry.register_with_unit("memory", "What counts against the budget", Unit::Bytes, memory.clone());
        let (reruns, rerun_time) = (Counters::default(), Histogram::new(exponential_buckets(0.001, 4.0, 9)));
        let (stale_results, result_age) = (Gauge::default(), Gauge::default());
        registry.register("reruns", "Times that Postgres ran a refresh query", reruns.clone());
        registry.register_with_unit("rerun_duration", "What each of those took", Unit::Seconds, rerun_time.clone());
        registry.register("stale_results", "Refresh queries that wait for a result", stale_results.clone());
        registry.register_with_unit("result_age", "The longest of those waits", Unit::Seconds, result_age.clone());
        // An alert on an increase misses the first one of a series that was absent.
        for cause in ["refused", "weaker_kind"] {
            drop(demotions.get_or_create(&[("cause", cause)]));
        }
        for outcome in ["read", "refused", "unanswered"] {
            drop(reruns.get_or_create(&[("outcome", outcome)]));
        }
        Self {
            registry,
            writes,
            demotions,
            corrections,
            resyncs,
            partial_resyncs,
            snapshots,
            view_reads,
            reruns,
            rerun_time,
            stale_results,
            result_age,
            lag,
            retained_wal,
            reading,
            streams,
            queued,
            memory,
        }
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

    pub fn count_rerun(&self, outcome: &Result<RerunResult, RerunFailure>, duration: Duration) {
        let outcome = match outcome {
            Ok(_) => "read",
            Err(RerunFailure::Refused(_) | RerunFailure::Failed(_)) => "refused",
            Err(RerunFailure::Unanswered) => "unanswered",
        };
        self.reruns.get_or_create(&[("outcome", outcome)]).inc();
        self.rerun_time.observe(duration.as_secs_f64());
    }

    /// A guest cannot write, and anybody can pass for one until their link is checked.
    pub fn count_corrections(&self, caller: &Caller, claimed: u64) {
        self.corrections.inc_by(if caller.is_guest() { 0 } else { claimed.min(MAX_CORRECTIONS) });
    }

    pub fn to_text(&self) -> String {
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("a String takes any write");
        text
    }
}
