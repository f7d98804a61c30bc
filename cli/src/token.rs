//! `ship token`, and the tokens of `ship dev`.

use clap::builder::NonEmptyStringValueParser;
use jsonwebtoken::{EncodingKey, Header, get_current_timestamp};
use serde_json::{Map, Value};

const LIFETIME_SECONDS: u64 = 24 * 60 * 60;

#[derive(clap::Args)]
pub struct Options {
    /// The user, who becomes the "sub" claim
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    user: String,

    #[command(flatten)]
    signer: Signer,
}

#[derive(clap::Args)]
pub struct Signer {
    /// The fanout's HS256 secret
    #[arg(long, env = "SHIP_JWT_SECRET", hide_env_values = true)]
    pub jwt_secret: String,

    /// The "iss" claim
    #[arg(long, env = "SHIP_JWT_ISSUER")]
    pub jwt_issuer: Option<String>,

    /// The "aud" claim
    #[arg(long, env = "SHIP_JWT_AUDIENCE")]
    pub jwt_audience: Option<String>,
}

pub fn run(Options { user, signer }: Options) -> anyhow::Result<()> {
    println!("{}", signer.sign(Map::from_iter([("sub".to_owned(), user.into())]))?);
    Ok(())
}

impl Signer {
    /// A token with these claims, good for a day.
    pub fn sign(&self, mut claims: Map<String, Value>) -> anyhow::Result<String> {
        claims.insert("exp".to_owned(), (get_current_timestamp() + LIFETIME_SECONDS).into());
        let required = [("iss", &self.jwt_issuer), ("aud", &self.jwt_audience)];
        claims
            .extend(required.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value.as_deref()?.into()))));
        let key = EncodingKey::from_secret(ship_fanout::secret_bytes(&self.jwt_secret)?);
        Ok(jsonwebtoken::encode(&Header::default(), &claims, &key)?)
    }
}
