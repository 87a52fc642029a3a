//! Slips of typing or indentation that still make a valid document.

use std::collections::BTreeSet;
use std::net::Ipv6Addr;

use hashbrown::{HashMap, HashSet};
use itertools::Itertools;

use super::ranges::Pattern;
use super::{Cases, Document, Id, Warning, folded, parse, sorted};

/// What an inventory or a template leaves among hosts.
const STRAY_WORDS: &[&str] = &["hosts", "vars", "children", "none", "nil", "undefined"];
/// Past this many zones, they are not compared pair by pair.
const FEW_ZONES: usize = 200;

/// Those that a patch has brought in by adding or changing the members in `news`.
pub fn brought_in(news: &[Id], before: &Document, after: &Document) -> Vec<Warning> {
    let news = Vec::from_iter(news.iter().cloned().sorted().dedup());
    let are_producers_new = before.producers != after.producers;
    let is_known = |zone| before.zones().any(|known| known == zone);
    let zones = news.iter().flat_map(|id| {
        let of_producer = sorted::find(&after.described, id).map(|it| &it.zone);
        sorted::find(&after.consumers, id).map(|it| &it.zone).into_iter().chain(of_producer)
    });
    let has_new_zones = news.len() > FEW_ZONES || !zones.flatten().all(is_known);
    let find = |document| {
        let mut slips = find_among(document, Some(&news), are_producers_new);
        slips.extend(has_new_zones.then(|| similar_zones(document)).flatten());
        slips
    };
    let mut slips = if news.is_empty() { Vec::new() } else { find(after) };
    if !slips.is_empty() {
        let known = find(before);
        slips.retain(|slip| !known.contains(slip));
    }
    slips
}

pub fn find(document: &Document) -> Vec<Warning> {
    let mut slips = find_among(document, None, true);
    slips.extend(similar_zones(document));
    slips
}

/// The slips of single members are looked for in `only` those, if that is given.
fn find_among(document: &Document, only: Option<&[Id]>, in_producers: bool) -> Vec<Warning> {
    let consumers = || document.consumers.iter().map(|(id, _)| id);
    let [mut ranges, mut strays, mut both]: [Cases; 3] = Default::default();
    let (named, all) = (only.unwrap_or_default().iter(), only.is_none());
    let consumers_to_judge = named.clone().filter(|id| document.position_of(id.as_str()).is_some());
    let consumers_to_judge = consumers_to_judge.chain(consumers().take_while(|_| all));
    let producers_to_judge =
        named.filter(|id| document.lists(id)).chain(document.producers.iter().take_while(|_| all));
    for id in consumers_to_judge.clone().chain(producers_to_judge) {
        if Pattern::is_in(id.as_str()) {
            ranges.add(format_args!(r#"`{id}` as `- {{id: "{id}"}}`"#));
        } else if is_no_host(id.as_str()) {
            strays.add(format_args!("`{id}`"));
        }
    }
    for id in consumers_to_judge.filter(|id| document.producers.binary_search(id).is_ok()) {
        both.add(format_args!("`{id}`"));
    }
    let mut namesakes = Cases::default();
    find_namesakes(consumers(), &mut namesakes);
    find_namesakes(document.producers.iter().take_while(|_| in_producers), &mut namesakes);
    let warnings = [
        ranges.warning("range_in_key", "a map's key is one member, even with a range in it; to expand it, write the members as a list"),
        strays.warning("not_a_host", "these became members, but look like a setting, a heading or half of a range"),
        namesakes.warning("similar_ids", "these are two members each, but may be one host"),
        both.warning("producer_is_consumer", "these are producers and consumers both, so a host's list may start with itself"),
        shared_endpoints(document, only).warning("same_endpoint", "these addresses are one endpoint, so a list may hold it twice"),
    ];
    warnings.into_iter().flatten().collect()
}

fn is_no_host(id: &str) -> bool {
    let first_word = id.split(':').next().unwrap_or(id);
    let is_field = |word: &&str| word.eq_ignore_ascii_case(first_word);
    if parse::field_names().chain(STRAY_WORDS).any(is_field)
        || id.ends_with(':')
        || id.contains('=')
    {
        return true;
    }
    let Some(opening) = id.find(['[', ']']) else { return false };
    let inside = id[opening..].strip_prefix('[').and_then(|rest| Some(rest.split_once(']')?.0));
    // An IPv6 address and an index, as in `web[0]`, are what brackets are for.
    inside.is_none_or(|inside| {
        let address = inside.split('%').next().unwrap_or(inside);
        address.parse::<Ipv6Addr>().is_err() && inside.parse::<u64>().is_err()
    })
}

fn find_namesakes<'a>(ids: impl Iterator<Item = &'a Id> + Clone, cases: &mut Cases) {
    let mut long = ids.clone().filter_map(|id| Some((id, id.host()?))).peekable();
    if long.peek().is_none() {
        return;
    }
    let short: HashMap<_, _> =
        ids.filter(|id| !id.as_str().contains('.')).map(|id| (folded(id.as_str()), id)).collect();
    for (id, host) in long.take_while(|_| !short.is_empty()) {
        if let Some(short) = short.get(&folded(host)) {
            cases.add(format_args!("`{short}` and `{id}`"));
        }
    }
}

fn shared_endpoints(document: &Document, only: Option<&[Id]>) -> Cases {
    let (mut cases, mut seen) = (Cases::default(), HashMap::new());
    let endpoints = document.keyed(only, |(id, consumer)| endpoint(consumer.address_or(id)));
    for (endpoint, (id, consumer)) in endpoints {
        let address = consumer.address_or(id);
        if let Some(other) = seen.insert(endpoint, address) {
            cases.add(format_args!("`{other}` and `{address}`"));
        }
    }
    cases
}

/// What is left of an address without the choices that do not change where it leads.
fn endpoint(address: &str) -> impl Eq + std::hash::Hash {
    if !address.bytes().any(|byte| b":/?[]".contains(&byte)) {
        return (Default::default(), Err(folded(address)), None, "");
    }
    let (scheme, rest) = address.split_once("://").unwrap_or(("", address));
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let scheme = folded(scheme);
    let (host, port) = match authority
        .rsplit_once(':')
        .map(|(host, port)| (host, port.parse::<u16>()))
    {
        Some((host, Ok(port))) if !host.contains(':') || host.ends_with(']') => (host, Some(port)),
        _ => (
            authority,
            [("http", 80), ("https", 443)]
                .iter()
                .find(|(name, _)| *name == scheme)
                .map(|known| known.1),
        ),
    };
    let host = host.trim_matches(['[', ']']).parse::<Ipv6Addr>().map_err(|_| folded(host));
    (scheme, host, port, path.trim_end_matches('/'))
}

fn similar_zones(document: &Document) -> Option<Warning> {
    let zones = BTreeSet::from_iter(HashSet::<_>::from_iter(document.zones()));
    let spelt: Vec<_> = zones.into_iter().map(|zone| (zone, words(zone.as_str()))).collect();
    let (mut cases, mut seen) = (Cases::default(), HashMap::new());
    for (index, (zone, words)) in spelt.iter().enumerate() {
        let earlier = if spelt.len() <= FEW_ZONES { &spelt[..index] } else { &[] };
        let misspelt =
            || earlier.iter().find(|(_, other)| is_typo(words, other)).map(|(other, _)| other);
        if let Some(other) = seen.insert(words, zone).or_else(misspelt) {
            cases.add(format_args!("`{other}` and `{zone}`"));
        }
    }
    cases.warning("similar_zones", "these are two zones each, but may be meant as one")
}

/// A zone's runs of letters and its numbers, without letter case, signs or leading zeros.
fn words(zone: &str) -> Vec<String> {
    let kind = |c: &char| (c.is_alphabetic(), c.is_numeric());
    let letters: Vec<_> = folded(zone).chars().collect();
    let words = letters.chunk_by(|a, b| kind(a) == kind(b)).filter(|run| run[0].is_alphanumeric());
    words.map(|run| run.iter().skip_while(|&&c| c == '0').collect()).collect()
}

/// One slip in one long word. Zones often differ on purpose in a number, or in a last letter.
fn is_typo(a: &[String], b: &[String]) -> bool {
    let Ok((a_word, b_word)) = a.iter().zip(b).filter(|(a, b)| a != b).exactly_one() else {
        return false;
    };
    let stem = |word: &'_ str| word.chars().dropping_back(1).collect::<String>();
    a.len() == b.len()
        && a_word.starts_with(char::is_alphabetic)
        && a_word.chars().count().max(b_word.chars().count()) >= 4
        && stem(a_word) != stem(b_word)
        && strsim::osa_distance(a_word, b_word) == 1
}
