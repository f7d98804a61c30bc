//! The cases. Each checks that the data arrived and is right, and alternates with its floor.

mod bulk;
mod cold;
mod databases;
mod fanout;
mod generated;
mod history;
mod import;
mod issues;
mod latency;
mod mutations;
mod neighbour;
mod offline;
mod presence;
mod scale;
mod survey;
mod text;
mod variant;

pub use self::databases::Databases;
pub use self::issues::Size;
use self::variant::Variant;
use crate::report::Figure;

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
    Local,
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
    PageOpen,
    PageScroll,
    PageUpdate,
    Counts,
    Search,
    LargeTenant,
    SurveySql,
    SurveyHttp,
    SurveyNode,
    SurveyChromium,
    SurveySchema,
}

impl Case {
    pub async fn run(self, databases: &mut Databases) -> anyhow::Result<Vec<Figure>> {
        Ok(match self {
            Self::CommitToClient => latency::commit_to_client(databases.items().await?).await?,
            Self::WriteToConfirm => vec![latency::write_to_confirm(databases.items().await?).await?],
            Self::Mutations => vec![mutations::run(databases.items().await?).await?],
            Self::Fanout1k => fanout::beside_zero(databases.items().await?).await?,
            Self::Fanout10k => vec![fanout::run(databases.items().await?, Variant::FIRST, 10_000).await?],
            Self::Memory1k => vec![fanout::memory(databases.items().await?).await?],
            Self::RestartStorm => scale::restart_storm(databases.items().await?).await?,
            Self::Cold100k => vec![cold::run(databases.items().await?).await?],
            Self::Bulk100k => vec![bulk::to_subscriber(databases.items().await?).await?],
            Self::Unrelated10k => {
                Variant::each(async |variant| latency::beside_unrelated(databases.items().await?, variant).await)
                    .await?
            }
            Self::AccessChurn => {
                Variant::each(async |variant| fanout::under_churn(databases.items().await?, variant).await).await?
            }
            Self::Neighbour => neighbour::run(databases.items().await?).await?,
            Self::ClientUpdate => offline::client_update(databases.items().await?).await?,
            Self::Local => offline::local(databases.items().await?).await?,
            Self::Boot100k => vec![offline::in_browser(databases.items().await?, "boot", 100_000).await?],
            Self::Drain10k => vec![offline::in_browser(databases.items().await?, "drain", 10_000).await?],
            Self::Template10k => offline::template(databases.items().await?).await?,
            Self::History5m => vec![history::run(databases.items().await?).await?],
            Self::TextTrace => text::traces(databases.items().await?).await?,
            Self::Typists20 => text::typists(databases.items().await?).await?,
            Self::Typing1m => text::typing(databases.items().await?).await?,
            Self::Presence1k => presence::run(databases.items().await?).await?,
            Self::Import1m => vec![import::run(databases.items().await?).await?],
            Self::SqlOverhead => vec![bulk::sql_overhead(databases.items().await?).await?],
            Self::PageOpen => issues::pages::open(databases.tracker().await?).await?,
            Self::PageScroll => issues::pages::scroll(databases.tracker().await?).await?,
            Self::PageUpdate => issues::updates::page_update(databases.tracker().await?).await?,
            Self::Counts => issues::counts::run(databases.tracker().await?).await?,
            Self::Search => issues::updates::search(databases.tracker().await?).await?,
            Self::LargeTenant => issues::large_tenant::run(databases.tracker().await?).await?,
            Self::SurveySql => survey::run(databases.items().await?, "sql").await?,
            Self::SurveyHttp => survey::run(databases.items().await?, "http").await?,
            Self::SurveyNode => survey::run(databases.items().await?, "node").await?,
            Self::SurveyChromium => survey::run(databases.items().await?, "chromium").await?,
            Self::SurveySchema => survey::run(databases.items().await?, "schema").await?,
        })
    }
}
