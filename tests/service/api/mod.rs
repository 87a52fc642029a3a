//! What one server reads, writes and answers over HTTP.

mod access;
mod documents;
mod enrolment;
mod fleets;
mod host_lists;
mod labels;
mod large_answers;
mod limits;
mod pages;
mod pins;
mod reads;
mod traffic;
mod waking;
mod writes;
