//! The write that most cases time.

/// A title that no earlier write has used.
pub fn fresh_title() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// Renames the first item of project 1, or the issue with the same key.
pub struct Rename<'a> {
    pub sql: &'a tokio_postgres::Client,
    pub statement: tokio_postgres::Statement,
}

impl<'a> Rename<'a> {
    pub async fn in_table(sql: &'a tokio_postgres::Client, table: &str) -> anyhow::Result<Self> {
        let statement = sql.prepare(&format!("UPDATE {table} SET title = $1 WHERE id = md5('1:1')::uuid")).await?;
        Ok(Self { sql, statement })
    }

    pub async fn to(&self, title: &str) -> anyhow::Result<()> {
        anyhow::ensure!(self.sql.execute(&self.statement, &[&title]).await? == 1, "the item is missing");
        Ok(())
    }
}
