//! The tokens file: a line for each token, with its name, role, SHA-256 and any pools.

use std::fs::OpenOptions;
use std::io::{Read, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::ValueEnum;
use hashbrown::HashMap;
use hex::FromHex;
use sha2::{Digest, Sha256};

use crate::pool::{Id, PoolName, decode};

/// Each role may do all that those before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Role {
    /// Every GET, `lookup` and `plan`
    Read,
    /// Also enrol a producer
    Enroll,
    /// Everything
    Write,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        ["read", "enroll", "write"][self as usize]
    }
}

/// What a token stands for.
#[derive(Debug)]
pub struct Grant {
    pub name: Id,
    pub role: Role,
    /// Empty means every pool.
    pub pools: Vec<PoolName>,
}

impl Grant {
    pub fn covers(&self, pool: &str) -> bool {
        self.pools.is_empty() || self.pools.iter().any(|name| name.as_str() == pool)
    }
}

/// Looked up by hash, so the time that a look-up takes says nothing about any token.
pub struct Tokens(HashMap<[u8; 32], Arc<Grant>>);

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

    pub fn grant(&self, token: &[u8]) -> Option<&Arc<Grant>> {
        self.0.get(&<[u8; 32]>::from(Sha256::digest(token)))
    }

    /// Makes a token and adds its hash to the file, which it creates if need be.
    pub fn issue(path: &Path, grant: &Grant) -> Result<String> {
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
        // A server would go on ignoring a broken file, and the new token with it.
        Self::parse(&bytes)?;

        let mut text = decode(&bytes)?.into_owned();
        if text.is_empty() {
            text.push_str("# name role sha256 [pools]\n");
        } else if !text.ends_with('\n') {
            text.push('\n');
        }
        let hash = hex::encode(Sha256::digest(&token));
        let fields = [grant.name.as_str(), grant.role.as_str(), &hash].into_iter();
        text +=
            &fields.chain(grant.pools.iter().map(PoolName::as_str)).collect::<Vec<_>>().join(" ");
        text.push('\n');
        // In place, so that the file keeps its owner and mode.
        file.rewind()?;
        file.write_all(text.as_bytes())?;
        file.set_len(text.len() as u64)?;
        file.sync_all()?;
        Ok(token)
    }
}

/// No error quotes the line: someone may have pasted a token into it.
fn parse_line(line: &str) -> Result<([u8; 32], Grant)> {
    let words: Vec<_> = line
        .split(|c: char| c == ',' || c.is_whitespace())
        .filter(|word| !word.is_empty())
        .collect();
    let [name, role, hash, pools @ ..] = &words[..] else {
        bail!("expected a name, a role and a SHA-256")
    };
    let grant = Grant {
        name: name.parse().map_err(|_| anyhow!("the name must be like an id"))?,
        role: Role::from_str(role, true)
            .map_err(|_| anyhow!("the role must be read, enroll or write"))?,
        pools: pools
            .iter()
            .map(|pool| pool.parse().map_err(|_| anyhow!("a pool name is invalid")))
            .collect::<Result<_>>()?,
    };
    let hash = FromHex::from_hex(hash)
        .map_err(|_| anyhow!("the third word must be the token's SHA-256 in hex"))?;
    Ok((hash, grant))
}
