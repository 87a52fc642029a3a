//! The server's answers, as far as the command line reads them.

use serde::{Deserialize, Serialize};

use crate::pool::Id;

#[derive(Serialize, Deserialize)]
pub struct Holders {
    pub idle: bool,
    pub holders: Vec<Id>,
}
