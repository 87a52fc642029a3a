//! A patch is a JSON Merge Patch (RFC 7396) of the canonical document.

use super::adoption::read_adopt;
use super::description::{Description, check_id_matches_key};
use super::settings;
use super::submission::Submission;
use super::syntax::{self, Node, Shape};
use crate::pool::document::Document;
use crate::pool::error::{Flaw, Invalid};
use crate::pool::member::{Consumer, Producer};
use crate::pool::value::Id;
use crate::pool::{fields, lints, sorted};

/// A patch is kept as well-formed JSON text until the document that it changes is known.
#[derive(Debug)]
pub struct Patch {
    json: String,
    /// The fanout that the patch sets is read in advance, because with it a few bytes can make a
    /// pool many times larger.
    pub fanout: Option<usize>,
    /// This is true if the patch has the field `rollout`, whatever its value.
    pub names_rollout: bool,
}

impl Patch {
    pub fn read(bytes: &[u8]) -> Result<Self, Invalid> {
        let text = syntax::decode(bytes)?;
        let root = Node::from_json(&text).map_err(|error| {
            Flaw::Unreadable.because(format_args!("a patch is JSON only, and this is {error}"))
        })?;
        if root.shape() != Shape::Map {
            return Err(root.expected("a JSON object"));
        }
        let (mut fanout, mut names_rollout) = (None, false);
        // An error is ignored here, because `apply` reads the fields again and reports it.
        let _ = root.fields(fields::DOCUMENT, |field, value| {
            match field {
                "fanout" => fanout = Some(settings::read_fanout(value)?),
                "rollout" => names_rollout = true,
                _ => {}
            }
            Ok(())
        });
        Ok(Self { json: text.into_owned(), fanout, names_rollout })
    }

    /// Returns the length of the patch's JSON in bytes.
    pub fn size(&self) -> usize {
        self.json.len()
    }

    /// Returns `document` as the patch leaves it. Calls `on_absent` for each member that the patch
    /// removes but the document does not have.
    ///
    /// A producer that the patch adds starts with the fields that it has `enrolled` with.
    pub fn apply(
        &self,
        document: &Document,
        enrolled: impl Fn(&Id) -> Producer,
        mut on_absent: impl FnMut(&Id),
    ) -> Result<Submission, Invalid> {
        let mut settings = document.settings;
        let (mut consumers, mut producers, mut adopt) = (None, None, Vec::new());
        Node::from_json(&self.json)?.fields(fields::DOCUMENT, |field, value| {
            refuse_blank(value)?;
            if matches!(field, "rollout" | "health") {
                refuse_blank_entries(value)?;
            }
            match field {
                "consumers" => {
                    let (present, newcomer) = (&document.consumers, |_: &Id| Consumer::default());
                    consumers = Some(patch_members(present, value, newcomer, &mut on_absent)?);
                }
                "producers" => {
                    let listed: Vec<_> =
                        document.listed().map(|(id, it)| (id.clone(), it.clone())).collect();
                    producers = Some(patch_members(&listed, value, &enrolled, &mut on_absent)?);
                }
                "adopt" => adopt = read_adopt(value)?,
                _ => settings::set(&mut settings, field, value)?,
            }
            Ok(())
        })?;

        let Patched { members: consumers, mut edited } = consumers
            .unwrap_or_else(|| Patched { members: document.consumers.clone(), edited: Vec::new() });
        refuse_new_and_inactive(document, &consumers, &edited)?;
        let patched = match producers {
            Some(producers) => {
                edited.extend(producers.edited);
                Document::new(settings, consumers, producers.members)?
            }
            None => document.with_settings_and_consumers(settings, consumers, Some(&edited))?,
        };
        let lints = lints::of_patch(&edited, document, &patched);
        Ok(Submission { document: patched, adopt, lints })
    }
}

/// This is what a patch makes of the consumers, or of the producers.
#[derive(Default)]
struct Patched<D> {
    /// All members are here, sorted by id.
    members: Vec<(Id, D)>,
    /// The patch has added or changed these members.
    edited: Vec<Id>,
}

fn patch_members<D: Description>(
    members: &[(Id, D)],
    patch: Node,
    newcomer: impl Fn(&Id) -> D,
    mut on_absent: impl FnMut(&Id),
) -> Result<Patched<D>, Invalid> {
    match patch.shape() {
        Shape::Null => return Ok(Patched::default()),
        Shape::Map => {}
        Shape::Scalar | Shape::List => {
            return Err(Flaw::InvalidValue.because(
                r#"in a patch a list would replace every member; write {"id": {}} to add one and {"id": null} to remove one"#,
            ));
        }
    }
    // A patch may remove every member, and add as many.
    let mut edits = sorted::Builder::with_limit(2 * D::LIMIT);
    patch.entries(|key, member_patch| {
        let id: Id = key.parse()?;
        let before = sorted::find(members, &id).map_or_else(|| newcomer(&id), D::clone);
        let member = patch_member(&id, before, member_patch)?;
        edits.add(id, member)
    })?;
    let edits = edits.finish()?;
    let mut edited = Vec::new();
    for (id, edit) in &edits {
        if edit.is_some() {
            edited.push(id.clone());
        } else if sorted::find(members, id).is_none() {
            on_absent(id);
        }
    }
    Ok(Patched { members: sorted::spliced(members, edits), edited })
}

/// Returns the member as `patch` leaves it, or `None` if the patch removes it.
fn patch_member<D: Description>(id: &Id, mut member: D, patch: Node) -> Result<Option<D>, Invalid> {
    match patch.shape() {
        Shape::Null => return Ok(None),
        Shape::Map => {}
        Shape::Scalar | Shape::List => {
            return Err(patch.expected("an object, or null to remove the member"));
        }
    }
    let mut id_field = None;
    patch.fields(D::FIELDS, |field, value| {
        refuse_blank(value)?;
        if field == "labels" {
            refuse_blank_entries(value)?;
        }
        match field {
            "id" => id_field = Some(value),
            _ => member.set(field, value)?,
        }
        Ok(())
    })?;
    check_id_matches_key(id.as_str(), id_field)?;
    Ok(Some(member))
}

/// An unset template variable arrives as `""`, and must not reset a value unnoticed.
fn refuse_blank(value: Node) -> Result<(), Invalid> {
    if value.shape() == Shape::Scalar && value.is_empty() {
        return Err(Flaw::InvalidValue
            .because(r#"a patch takes no ""; give a value, or null to remove it"#));
    }
    Ok(())
}

fn refuse_blank_entries(value: Node) -> Result<(), Invalid> {
    if value.shape() == Shape::Map { value.entries(|_, value| refuse_blank(value)) } else { Ok(()) }
}

/// A weight of 0 or `leaving` under a misspelt id would otherwise add a consumer, and drain nothing.
fn refuse_new_and_inactive(
    before: &Document,
    after: &[(Id, Consumer)],
    edited: &[Id],
) -> Result<(), Invalid> {
    let new = edited.iter().filter(|id| before.position_of(id.as_str()).is_none());
    let mut new = new.filter_map(|id| Some((id, sorted::find(after, id)?)));
    let Some((id, consumer)) = new.find(|(_, it)| !it.is_active()) else { return Ok(()) };
    let field = if consumer.is_leaving { "leaving" } else { "weight" };
    let detail = format!("the pool has no consumer `{id}` to drain; check the spelling");
    Err(Flaw::InvalidValue.because(detail).at(format_args!("consumers.{id}.{field}")))
}
