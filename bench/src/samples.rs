//! Repeated measurements of one thing.

use std::time::Duration;

#[derive(Default)]
pub struct Samples {
    values: Vec<f64>,
    /// For each time that began as a write returned, how long that write had taken.
    writes: Vec<f64>,
}

impl Extend<f64> for Samples {
    fn extend<T: IntoIterator<Item = f64>>(&mut self, values: T) {
        self.values.extend(values);
    }
}

impl Samples {
    pub fn push(&mut self, value: f64) {
        self.values.push(value);
    }

    /// Counts in milliseconds.
    pub fn push_time(&mut self, time: Duration) {
        self.push(time.as_secs_f64() * 1000.0);
    }

    /// A time that began as a write returned, and the time of that write.
    pub fn push_after(&mut self, (write, time): (Duration, Duration)) {
        self.writes.push(write.as_secs_f64() * 1000.0);
        self.push_time(time);
    }

    /// The same times from the start of their writes, which is where a user starts the clock.
    pub fn with_writes(&self) -> Self {
        Self {
            values: self.values.iter().zip(&self.writes).map(|(time, write)| time + write).collect(),
            writes: Vec::new(),
        }
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    pub fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.values.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[(sorted.len() - 1) * percent / 100]
    }
}
