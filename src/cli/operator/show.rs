//! `allot show` prints a pool's document, or all that is known of one member.

use anyhow::Result;
use clap::Args;

use super::member::MemberQuery;
use super::out;
use crate::cli::shared::client::mirrors::VerbatimDocument;
use crate::cli::shared::client::{Client, Connection, Pin};
use crate::cli::shared::display::DisplayOptions;
use crate::cli::shared::terminal::print;
use crate::pool::{Id, PoolName};

#[derive(Args)]
pub struct Show {
    /// The pool's name
    pool: PoolName,
    /// A producer or a consumer [default: the pool's document, as YAML]
    id: Option<Id>,
    #[command(flatten)]
    pin: Pin,
    #[command(flatten)]
    display: DisplayOptions,
    #[command(flatten)]
    connection: Connection,
}

impl Show {
    pub fn run(self) -> Result<()> {
        let client = self.connection.pool_client(&self.pool)?;
        match &self.id {
            Some(id) => self.show_member(&client, id),
            None => self.show_document(&client),
        }
    }

    fn show_document(&self, client: &Client) -> Result<()> {
        let request = client.get("").at(self.pin);
        if self.display.json {
            return print(&request.bytes()?);
        }
        let document: VerbatimDocument = request.json()?;
        // No document has the drains, so they stand above it as comments.
        let out = out::lines("# ", &out::fetch(client, self.pin), &self.display);
        print((out + &serde_saphyr::to_string(&document)?).as_bytes())
    }

    fn show_member(&self, client: &Client, id: &Id) -> Result<()> {
        let member = MemberQuery { client, id, pin: self.pin }.run()?;
        let text = if self.display.json {
            serde_json::to_string(&member)? + "\n"
        } else {
            member.in_words(id, &self.display)?
        };
        print(text.as_bytes())
    }
}
