//! The tokens file has a line for each token. That gives its name, its role, its SHA-256, and any
//! pools and producers that it is limited to.

use std::fs::OpenOptions;
use std::io::{Read, Seek, Write};
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hashbrown::HashMap;
use hex::FromHex;
use sha2::{Digest, Sha256};
use wildmatch::WildMatch;

use crate::pool::{Id, PoolName, decode};

/// The command line shows the comments on the variants as its help.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::EnumMessage,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Role {
    /// Every GET, `lookup` and `plan`
    Read,
    /// Read, enrol a producer, and check in for one
    Enroll,
    /// Read, and report which consumers are down
    Probe,
    /// Everything
    Write,
}

impl Role {
    pub fn includes(self, other: Self) -> bool {
        self == other || self == Self::Write || other == Self::Read
    }
}

/// The name and the rights that a token has.
#[derive(Debug)]
pub struct Grant {
    pub name: Id,
    pub role: Role,
    /// The token is limited to these pools. If there are none, it covers every pool.
    pub pools: Vec<PoolName>,
    /// The token is limited to producers that match one of these. If there are none, it covers
    /// every producer, but the role `enroll` may then end no enrolment.
    pub producers: Vec<IdPattern>,
}

/// An id in which `*` stands for any text, and `?` for any one character.
#[derive(Clone, Debug)]
pub struct IdPattern(String);

impl FromStr for IdPattern {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let example = text.replace(['*', '?'], "x").parse::<Id>();
        ensure!(example.is_ok(), "a pattern must be like an id, with `*` and `?` as wildcards");
        Ok(Self(text.to_owned()))
    }
}

const PRODUCER_PREFIX: &str = "producer=";

impl Grant {
    pub fn covers_producer(&self, producer: &str) -> bool {
        let matches = |IdPattern(pattern): &IdPattern| WildMatch::new(pattern).matches(producer);
        self.producers.is_empty() || self.producers.iter().any(matches)
    }

    fn check(&self) -> Result<()> {
        ensure!(
            self.producers.is_empty() || self.role == Role::Enroll,
            "only a token of the role `enroll` can be limited to some producers"
        );
        Ok(())
    }

    pub fn covers_pool(&self, pool: &str) -> bool {
        self.pools.is_empty() || self.pools.iter().any(|name| name.as_str() == pool)
    }
}

/// The grants in a tokens file. They are looked up by the token's hash, so the time that a look-up
/// takes says nothing about any token.
pub struct Tokens(HashMap<TokenHash, Arc<Grant>>);

pub type TokenHash = [u8; 32];

/// What a page may show of a token.
pub struct TokenLabel {
    pub name: Id,
    /// This tells two tokens of one name apart. It is too short to check a guess against.
    pub fingerprint: String,
}

impl TokenLabel {
    pub fn new(grant: &Grant, hash: &TokenHash) -> Self {
        Self { name: grant.name.clone(), fingerprint: hex::encode(&Sha256::digest(hash)[..3]) }
    }
}

impl Tokens {
    pub fn parse(file: &[u8]) -> Result<Self> {
        let mut tokens = HashMap::new();
        for (line, number) in decode(file)?.lines().zip(1..) {
            let line = line.split('#').next().unwrap_or_default().trim();
            if !line.is_empty() {
                let (hash, grant) = parse_line(line).with_context(|| format!("line {number}"))?;
                ensure!(
                    tokens.insert(hash, grant.into()).is_none(),
                    "line {number}: an earlier line has the same hash"
                );
            }
        }
        Ok(Self(tokens))
    }

    pub fn hash(token: &str) -> TokenHash {
        Sha256::digest(token).into()
    }

    pub fn grant(&self, hash: &TokenHash) -> Option<&Arc<Grant>> {
        self.0.get(hash)
    }

    /// Makes a token and adds its hash to the file, which it creates if need be.
    pub fn issue(path: &Path, grant: &Grant) -> Result<String> {
        grant.check()?;
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).context("the system has no random source")?;
        let token = format!("allot_{}", hex::encode(secret));

        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.read(true).write(true).create(true).truncate(false).open(path)?;
        file.lock()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        // A broken file is refused here, because a server would go on ignoring it, and the new
        // token with it.
        Self::parse(&bytes)?;

        let mut text = decode(&bytes)?.into_owned();
        if text.is_empty() {
            text.push_str("# name role sha256 [pools]\n");
        } else if !text.ends_with('\n') {
            text.push('\n');
        }
        text += &format_line(&Self::hash(&token), grant);
        // The file is rewritten in place, so that it keeps its owner and mode.
        file.rewind()?;
        file.write_all(text.as_bytes())?;
        file.set_len(text.len() as u64)?;
        file.sync_all()?;
        Ok(token)
    }
}

fn format_line(hash: &TokenHash, grant: &Grant) -> String {
    let mut words = vec![grant.name.to_string(), grant.role.to_string(), hex::encode(hash)];
    words.extend(grant.pools.iter().map(PoolName::to_string));
    words.extend(grant.producers.iter().map(|IdPattern(text)| format!("{PRODUCER_PREFIX}{text}")));
    words.join(" ") + "\n"
}

/// Parses one line of the file. No error quotes the line, since someone may have pasted a token
/// into it.
fn parse_line(line: &str) -> Result<(TokenHash, Grant)> {
    let words: Vec<_> = line
        .split(|c: char| c == ',' || c.is_whitespace())
        .filter(|word| !word.is_empty())
        .collect();
    let [name, role, hash, scopes @ ..] = &words[..] else {
        bail!("expected a name, a role and a SHA-256")
    };
    let grant = Grant {
        name: name.parse().map_err(|_| anyhow!("the name must be like an id"))?,
        role: role.parse().map_err(|_| anyhow!("the role must be read, enroll, probe or write"))?,
        producers: (scopes.iter().filter_map(|word| word.strip_prefix(PRODUCER_PREFIX)))
            .map(str::parse)
            .collect::<Result<_>>()?,
        pools: (scopes.iter().filter(|word| !word.starts_with(PRODUCER_PREFIX)))
            .map(|pool| pool.parse().map_err(|_| anyhow!("a pool name is invalid")))
            .collect::<Result<_>>()?,
    };
    grant.check()?;
    let hash = FromHex::from_hex(hash)
        .map_err(|_| anyhow!("the third word must be the token's SHA-256 in hex"))?;
    Ok((hash, grant))
}
