//! A lint warns of a mistake in typing or indentation that still makes a valid document.

use std::collections::BTreeSet;
use std::net::Ipv6Addr;

use hashbrown::{HashMap, HashSet};
use itertools::{Either, Itertools};
use smol_str::SmolStr;

use super::document::Document;
use super::value::{Id, Pattern, Zone, folded};
use super::warning::{Cases, Warning};
use super::{fields, sorted};

/// An inventory's headings and a template's empty values leave these words among the hosts.
const STRAY_WORDS: &[&str] = &["hosts", "vars", "children", "none", "nil", "undefined"];
/// The search for typos compares every pair of zones, so it is skipped if there are more than this.
const MAX_ZONES_COMPARED: usize = 200;
/// Each edited member's zone is sought among all members. A patch that edits more than this many is
/// simply taken to have a new zone.
const MAX_ZONES_SOUGHT: usize = 200;

/// Lints a whole document.
pub fn of_document(document: &Document) -> Vec<Warning> {
    lint(document, Scope { edited: None, compares_producers: true, compares_zones: true })
}

/// Returns the lints that a patch has brought in by adding or changing the `edited` members.
pub fn of_patch(edited: &[Id], before: &Document, after: &Document) -> Vec<Warning> {
    if edited.is_empty() {
        return Vec::new();
    }
    let edited: Vec<_> = edited.iter().cloned().sorted().dedup().collect();
    let scope = Scope {
        edited: Some(&edited),
        compares_producers: before.producers != after.producers,
        compares_zones: may_add_a_zone(&edited, before, after),
    };
    let mut lints = lint(after, scope);
    if !lints.is_empty() {
        let old_lints = lint(before, scope);
        lints.retain(|lint| !old_lints.contains(lint));
    }
    lints
}

fn may_add_a_zone(edited: &[Id], before: &Document, after: &Document) -> bool {
    if edited.len() > MAX_ZONES_SOUGHT {
        return true;
    }
    let zones_of = |id| {
        let as_consumer = sorted::find(&after.consumers, id).and_then(|it| it.zone.as_ref());
        let as_producer = sorted::find(&after.described, id).and_then(|it| it.zone.as_ref());
        as_consumer.into_iter().chain(as_producer)
    };
    let is_new = |zone: &Zone| before.zones().all(|known| known != zone);
    edited.iter().flat_map(zones_of).any(is_new)
}

/// A scope says how much of a document to lint, so that a small patch to a large pool stays cheap.
#[derive(Clone, Copy)]
struct Scope<'a> {
    /// If this is given, a lint about a single member looks at these members only.
    edited: Option<&'a [Id]>,
    compares_producers: bool,
    compares_zones: bool,
}

fn lint(document: &Document, scope: Scope) -> Vec<Warning> {
    let (consumers, producers) = match scope.edited {
        None => (Either::Left(consumer_ids(document)), Either::Left(document.producers.iter())),
        Some(ids) => (
            Either::Right(ids.iter().filter(|id| document.position_of(id.as_str()).is_some())),
            Either::Right(ids.iter().filter(|id| document.lists(id))),
        ),
    };
    let [range_in_key, not_a_host] = suspect_ids(consumers.clone().chain(producers));
    let warnings = [
        range_in_key,
        not_a_host,
        similar_ids(document, scope.compares_producers),
        producer_is_consumer(document, consumers),
        same_endpoint(document, scope.edited),
        if scope.compares_zones { similar_zones(document) } else { None },
    ];
    warnings.into_iter().flatten().collect()
}

fn consumer_ids(document: &Document) -> impl Iterator<Item = &Id> + Clone {
    document.consumers.iter().map(|(id, _)| id)
}

/// Returns the warnings `range_in_key` and `not_a_host`. No id gets both.
fn suspect_ids<'a>(ids: impl Iterator<Item = &'a Id>) -> [Option<Warning>; 2] {
    let (mut ranges, mut strays) = (Cases::default(), Cases::default());
    for id in ids {
        if Pattern::is_in(id.as_str()) {
            ranges.add(format_args!(r#"`{id}` as `- {{id: "{id}"}}`"#));
        } else if looks_like_a_setting_or_heading(id.as_str()) || has_stray_bracket(id.as_str()) {
            strays.add(format_args!("`{id}`"));
        }
    }
    [
        ranges.warning(
            "range_in_key",
            "a map's key is one member, even with a range in it; to expand it, write the members as a list",
        ),
        strays.warning(
            "not_a_host",
            "these became members, but look like a setting, a heading or half of a range",
        ),
    ]
}

fn looks_like_a_setting_or_heading(id: &str) -> bool {
    let first_word = id.split(':').next().unwrap_or(id);
    let mut keywords = fields::DOCUMENT.iter().chain(fields::PRODUCER).chain(STRAY_WORDS);
    keywords.any(|keyword| keyword.eq_ignore_ascii_case(first_word))
        || id.ends_with(':')
        || id.contains('=')
}

/// In an id, brackets belong around an IPv6 address, or around an index as in `web[0]`.
fn has_stray_bracket(id: &str) -> bool {
    let Some(first_bracket) = id.find(['[', ']']) else { return false };
    let pair = id[first_bracket..].strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let Some((inside, _)) = pair else { return true };
    let without_interface = inside.split('%').next().unwrap_or(inside);
    without_interface.parse::<Ipv6Addr>().is_err() && inside.parse::<u64>().is_err()
}

fn similar_ids(document: &Document, compares_producers: bool) -> Option<Warning> {
    let mut cases = Cases::default();
    add_short_and_qualified(consumer_ids(document), &mut cases);
    if compares_producers {
        add_short_and_qualified(document.producers.iter(), &mut cases);
    }
    cases.warning("similar_ids", "these are two members each, but may be one host")
}

/// Adds a case for each host that is among `ids` both with and without its domain.
fn add_short_and_qualified<'a>(ids: impl Iterator<Item = &'a Id> + Clone, cases: &mut Cases) {
    let mut qualified = ids.clone().filter_map(|id| Some((id, id.host()?))).peekable();
    if qualified.peek().is_none() {
        return;
    }
    let short_ids: HashMap<_, _> =
        ids.filter(|id| !id.as_str().contains('.')).map(|id| (folded(id.as_str()), id)).collect();
    if short_ids.is_empty() {
        return;
    }
    for (id, host) in qualified {
        if let Some(short) = short_ids.get(&folded(host)) {
            cases.add(format_args!("`{short}` and `{id}`"));
        }
    }
}

fn producer_is_consumer<'a>(
    document: &Document,
    consumers: impl Iterator<Item = &'a Id>,
) -> Option<Warning> {
    if document.settings.avoids_self() {
        return None;
    }
    Cases::of_names(consumers.filter(|id| document.lists(id))).warning(
        "producer_is_consumer",
        "these are producers and consumers both, so without `self: avoid` a host's list may start \
         with itself",
    )
}

fn same_endpoint(document: &Document, edited: Option<&[Id]>) -> Option<Warning> {
    let (mut cases, mut seen) = (Cases::default(), HashMap::new());
    let endpoints = document
        .consumers_with_keys(edited, |(id, consumer)| Endpoint::of(consumer.address_or(id)));
    for (endpoint, (id, consumer)) in endpoints {
        let address = consumer.address_or(id);
        if let Some(other) = seen.insert(endpoint, address) {
            cases.add(format_args!("`{other}` and `{address}`"));
        }
    }
    cases.warning("same_endpoint", "these addresses are one endpoint, so a list may hold it twice")
}

/// An endpoint is where an address leads. It ignores the letter case of the scheme and the host, a
/// default port, a final slash and the spelling of an IPv6 address.
#[derive(PartialEq, Eq, Hash)]
struct Endpoint<'a> {
    scheme: SmolStr,
    host: Host,
    port: Option<u16>,
    path: &'a str,
}

#[derive(PartialEq, Eq, Hash)]
enum Host {
    Ipv6(Ipv6Addr),
    Name(SmolStr),
}

impl<'a> Endpoint<'a> {
    fn of(address: &'a str) -> Self {
        let is_bare_host = !address.bytes().any(|byte| b":/?[]".contains(&byte));
        if is_bare_host {
            let host = Host::Name(folded(address));
            return Self { scheme: SmolStr::default(), host, port: None, path: "" };
        }
        let (scheme, rest) = address.split_once("://").unwrap_or(("", address));
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let scheme = folded(scheme);
        let (host, port) = match split_port(authority) {
            Some((host, port)) => (host, Some(port)),
            None => (authority, default_port(&scheme)),
        };
        let host = match host.trim_matches(['[', ']']).parse() {
            Ok(address) => Host::Ipv6(address),
            Err(_) => Host::Name(folded(host)),
        };
        Self { scheme, host, port, path: path.trim_end_matches('/') }
    }
}

fn split_port(authority: &str) -> Option<(&str, u16)> {
    let (host, port) = authority.rsplit_once(':')?;
    // The last group of an IPv6 address without brackets only looks like a port.
    if host.contains(':') && !host.ends_with(']') {
        return None;
    }
    Some((host, port.parse().ok()?))
}

fn default_port(scheme: &str) -> Option<u16> {
    match scheme {
        "http" => Some(80),
        "https" => Some(443),
        _ => None,
    }
}

fn similar_zones(document: &Document) -> Option<Warning> {
    // Many members share each zone, so it is cheaper to drop the repeats before sorting.
    let distinct: HashSet<_> = document.zones().collect();
    let zones: Vec<_> =
        BTreeSet::from_iter(distinct).into_iter().map(|zone| (zone, words_of(zone))).collect();
    let seeks_typos = zones.len() <= MAX_ZONES_COMPARED;
    let (mut cases, mut seen) = (Cases::default(), HashMap::new());
    for (index, (zone, words)) in zones.iter().enumerate() {
        let mut similar = seen.insert(words, zone);
        if similar.is_none() && seeks_typos {
            let misspelt = zones[..index].iter().find(|(_, other)| is_typo(words, other));
            similar = misspelt.map(|(other, _)| other);
        }
        if let Some(other) = similar {
            cases.add(format_args!("`{other}` and `{zone}`"));
        }
    }
    cases.warning("similar_zones", "these are two zones each, but may be meant as one")
}

/// Splits a zone into its runs of letters and of digits, without letter case, punctuation or
/// leading zeros. Both `US_East-01` and `us-east-1` give `us`, `east` and `1`.
fn words_of(zone: &Zone) -> Vec<String> {
    let kind = |c: &char| (c.is_alphabetic(), c.is_numeric());
    let chars: Vec<_> = folded(zone.as_str()).chars().collect();
    let words = chars.chunk_by(|a, b| kind(a) == kind(b)).filter(|run| run[0].is_alphanumeric());
    words.map(|run| run.iter().skip_while(|&&c| c == '0').collect()).collect()
}

/// Returns whether the words of two zones differ by one edit in one long word. A difference in a
/// number or in a last letter does not count, because zones often differ so on purpose.
fn is_typo(a: &[String], b: &[String]) -> bool {
    const LONG_WORD: usize = 4;
    if a.len() != b.len() {
        return false;
    }
    let Ok((a, b)) = a.iter().zip(b).filter(|(a, b)| a != b).exactly_one() else { return false };
    let is_long_word =
        a.starts_with(char::is_alphabetic) && a.chars().count().max(b.chars().count()) >= LONG_WORD;
    let without_last = |word: &str| word.chars().dropping_back(1).collect::<String>();
    is_long_word && without_last(a) != without_last(b) && strsim::osa_distance(a, b) == 1
}
