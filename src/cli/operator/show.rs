//! `allot show`.

use anyhow::Result;
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::member::Inquiry;
use crate::cli::print;
use crate::cli::shared::client::{Connection, Pin};
use crate::cli::shared::comparison::Display;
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
    display: Display,
    #[command(flatten)]
    connection: Connection,
}

/// The canonical document, in the order in which people write it.
#[derive(Serialize, Deserialize)]
struct Document {
    #[serde(flatten)]
    settings: Map<String, Value>,
    consumers: Value,
    producers: Value,
}

impl Show {
    pub fn run(self) -> Result<()> {
        let client = self.connection.to(&self.pool)?;
        let Some(id) = &self.id else {
            let request = client.get("").at(self.pin);
            return match self.display.json {
                true => print(&request.bytes()?),
                false => print(serde_saphyr::to_string(&request.json::<Document>()?)?.as_bytes()),
            };
        };
        let member = Inquiry { client: &client, id, pin: self.pin }.answer()?;
        let text = match self.display.json {
            true => serde_json::to_string(&member)? + "\n",
            false => member.in_words(id, &self.display)?,
        };
        print(text.as_bytes())
    }
}
