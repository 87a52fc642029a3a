//! The ways in which lists can break a promise.

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Violation {
    #[error("the fanout is 0, or above the number of active consumers")]
    Fanout,
    #[error("the roster and its lists differ in number")]
    Incomplete,
    #[error("the list of `{producer}` {fault}")]
    List { producer: String, fault: &'static str },
    #[error("active consumer {consumer} has {count} {what}, and its share is {share}")]
    Uneven { consumer: usize, what: &'static str, count: u32, share: f64 },
    #[error(
        "active consumer {consumer} has {measure} {amount} thousandths, too far from its share of {share}"
    )]
    Lopsided { consumer: usize, measure: String, amount: i64, share: i64 },
    #[error("{0} producers have a local primary, and {1} could")]
    Remote(usize, usize),
    #[error("the valid list of producer {0} was changed without a rebalance")]
    Disturbed(usize),
}
