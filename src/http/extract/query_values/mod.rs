//! The kinds of value that query parameters hold, each with its parser and its schema. A route's
//! own `format` stands beside its handler.

mod numbers;
mod text;
pub mod value;
mod words;

pub use numbers::{Limit, ListsShown, Number, Wait};
pub use text::{Actions, EndTime, KeptParts, MemberId, MemberIds, MemberLabel, Reason, Time};
pub use words::{Allow, Flag, RolloutOverride, StateFilter, WriterKind};
