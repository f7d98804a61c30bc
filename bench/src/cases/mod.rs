//! The cases. Each checks that the data arrived and is right, and alternates with its floor.

mod bulk;
mod cold;
mod fanout;
mod generated;
mod history;
mod import;
mod latency;
mod mutations;
mod neighbour;
mod offline;
mod presence;
mod scale;
mod survey;
mod text;
mod variant;

use self::variant::Variant;
use crate::report::Figure;
use crate::stack::Stack;

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Case {
    CommitToClient,
    WriteToConfirm,
    Mutations,
    #[value(name = "fanout_1k")]
    Fanout1k,
    #[value(name = "fanout_10k")]
    Fanout10k,
    #[value(name = "memory_1k")]
    Memory1k,
    RestartStorm,
    #[value(name = "cold_100k")]
    Cold100k,
    #[value(name = "bulk_100k")]
    Bulk100k,
    SqlOverhead,
    #[value(name = "unrelated_10k")]
    Unrelated10k,
    AccessChurn,
    Neighbour,
    #[value(name = "import_1m")]
    Import1m,
    ClientUpdate,
    #[value(name = "boot_100k")]
    Boot100k,
    #[value(name = "drain_10k")]
    Drain10k,
    #[value(name = "template_10k")]
    Template10k,
    #[value(name = "history_5m")]
    History5m,
    TextTrace,
    #[value(name = "typists_20")]
    Typists20,
    #[value(name = "typing_1m")]
    Typing1m,
    #[value(name = "presence_1k")]
    Presence1k,
    SurveySql,
    SurveyHttp,
    SurveyNode,
    SurveyChromium,
    SurveySchema,
}

impl Case {
    pub async fn run(self, stack: &Stack) -> anyhow::Result<Vec<Figure>> {
        Ok(match self {
            Self::CommitToClient => latency::commit_to_client(stack).await?,
            Self::WriteToConfirm => vec![latency::write_to_confirm(stack).await?],
            Self::Mutations => vec![mutations::run(stack).await?],
            Self::Fanout1k => fanout::beside_zero(stack).await?,
            Self::Fanout10k => vec![fanout::run(stack, Variant::FIRST, 10_000).await?],
            Self::Memory1k => vec![fanout::memory(stack).await?],
            Self::RestartStorm => scale::restart_storm(stack).await?,
            Self::Cold100k => vec![cold::run(stack).await?],
            Self::Bulk100k => vec![bulk::to_subscriber(stack).await?],
            Self::Unrelated10k => {
                Variant::each(async |variant| latency::beside_unrelated(stack, variant).await).await?
            }
            Self::AccessChurn => Variant::each(async |variant| fanout::under_churn(stack, variant).await).await?,
            Self::Neighbour => neighbour::run(stack).await?,
            Self::ClientUpdate => offline::client_update(stack).await?,
            Self::Boot100k => vec![offline::in_browser(stack, "boot", 100_000).await?],
            Self::Drain10k => vec![offline::in_browser(stack, "drain", 10_000).await?],
            Self::Template10k => offline::template(stack).await?,
            Self::History5m => vec![history::run(stack).await?],
            Self::TextTrace => text::traces(stack).await?,
            Self::Typists20 => text::typists(stack).await?,
            Self::Typing1m => text::typing(stack).await?,
            Self::Presence1k => presence::run(stack).await?,
            Self::Import1m => vec![import::run(stack).await?],
            Self::SqlOverhead => vec![bulk::sql_overhead(stack).await?],
            Self::SurveySql => survey::run(stack, "sql").await?,
            Self::SurveyHttp => survey::run(stack, "http").await?,
            Self::SurveyNode => survey::run(stack, "node").await?,
            Self::SurveyChromium => survey::run(stack, "chromium").await?,
            Self::SurveySchema => survey::run(stack, "schema").await?,
        })
    }
}
