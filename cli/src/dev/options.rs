//! The flags of `ship dev`.

use std::path::PathBuf;

#[derive(clap::Args)]
#[command(
    after_help = "The variables of `ship fanout` apply too, such as SHIP_ROLE, SHIP_PRE_REQUEST and SHIP_CORS_ORIGINS."
)]
pub struct Options {
    /// A psql script with the tables and declarations; saving it reloads
    #[arg(long, value_name = "FILE")]
    pub schema: Option<PathBuf>,

    /// A psql script that fills a new database
    #[arg(long, value_name = "FILE")]
    pub seed: Option<PathBuf>,

    /// A folder of files to serve at /
    #[arg(long, value_name = "DIR")]
    pub app: Option<PathBuf>,

    /// Also write the generated client to this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,

    /// The port to serve on; 0 takes any [default: 4700, or any if that is busy]
    #[arg(long, value_name = "N")]
    pub port: Option<u16>,

    /// Keep the database in this folder [default: a temporary one]
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,

    /// Run only Postgres, for use with a `ship fanout` of your own
    #[arg(long, conflicts_with_all = ["app", "out", "port", "offline"])]
    pub no_fanout: bool,

    /// Give the client at /sync/ an airplane switch and an overlay; the one in --out never has them
    #[arg(long, conflicts_with = "thin")]
    pub offline: bool,

    #[command(flatten)]
    pub parts: ship_client::Options,

    /// The secret that signs tokens [default: a random one]
    #[arg(long, env = "SHIP_JWT_SECRET", hide_env_values = true, value_name = "SECRET")]
    pub jwt_secret: Option<String>,
}
