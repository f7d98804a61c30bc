/// The mode and the optional entry points of a client.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "parts")]
pub struct Options {
    /// A smaller client with no storage, tabs or offline writes, for an app that has no accepted write
    #[arg(long)]
    pub thin: bool,

    /// Add `react.js`, with hooks for React
    #[arg(long)]
    pub react: bool,

    /// Add `shell.js` and `service-worker.js`, which let a page open without a network
    #[arg(long)]
    pub service_worker: bool,
}
