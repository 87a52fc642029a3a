//! JSON Merge Patch (RFC 7396) on the canonical document.

use super::members::{Description, check_same_name};
use super::node::{self, Node, Shape};
use super::settings::{PACING_FIELDS, set};
use super::{FIELDS, Submission, read_adopt};
use crate::pool::sorted::{find, spliced};
use crate::pool::{Consumer, Document, Flaw, Id, Invalid, Settings, slips};

/// Well-formed JSON, kept as text until the document that it changes is known.
#[derive(Debug)]
pub struct Patch {
    json: String,
    /// The fanout that it sets. A few bytes can make a pool many times larger that way.
    pub fanout: Option<usize>,
    pub names_rollout: bool,
}

impl Patch {
    pub fn read(bytes: &[u8]) -> Result<Self, Invalid> {
        let text = node::decode(bytes)?;
        let root = Node::from_json(&text).map_err(|error| {
            Flaw::Unreadable.because(format_args!("a patch is JSON only, and this is {error}"))
        })?;
        if root.shape() != Shape::Map {
            return Err(root.expected("a JSON object"));
        }
        let (mut fanout, mut names_rollout) = (None, false);
        // What is wrong with it is said when it is applied.
        let _ = root.fields(FIELDS, |field, value| {
            let mut settings = Settings::default();
            names_rollout |= field == "rollout";
            if field == "fanout" {
                set(&mut settings, field, value)?;
                fanout = Some(settings.fanout);
            }
            Ok(())
        });
        Ok(Self { json: text.into_owned(), fanout, names_rollout })
    }

    pub fn size(&self) -> usize {
        self.json.len()
    }

    /// `absent` is told of each member that the patch removes and the document does not have.
    pub fn apply(
        &self,
        document: &Document,
        mut absent: impl FnMut(&Id),
    ) -> Result<Submission, Invalid> {
        let mut settings = document.settings;
        let (mut consumers, mut producers, mut adopt) = (None, None, Vec::new());
        Node::from_json(&self.json)?.fields(FIELDS, |field, value| {
            refuse_blank(value)?;
            if field == "rollout" {
                value.fields(PACING_FIELDS, |_, value| refuse_blank(value))?;
            }
            match field {
                "consumers" => {
                    merged(&document.consumers, value, &mut absent).map(|all| consumers = Some(all))
                }
                "producers" => {
                    let listed = document.listed().map(|(id, it)| (id.clone(), it.clone()));
                    merged(&Vec::from_iter(listed), value, &mut absent)
                        .map(|all| producers = Some(all))
                }
                "adopt" => read_adopt(value).map(|lists| adopt = lists),
                _ => set(&mut settings, field, value),
            }
        })?;
        let (consumers, mut news) =
            consumers.unwrap_or_else(|| (document.consumers.clone(), Vec::new()));
        refuse_new_and_drained(document, &consumers, &news)?;
        let patched = match producers {
            Some((producers, own_news)) => {
                news.extend(own_news);
                Document::new(settings, consumers, producers)?
            }
            None => document.with_the_rest(settings, consumers, Some(&news))?,
        };
        Ok(Submission {
            slips: slips::brought_in(&news, document, &patched),
            document: patched,
            adopt,
        })
    }
}

/// Members, sorted, and the ids of those that a patch has added or changed.
type Merged<D> = (Vec<(Id, D)>, Vec<Id>);

fn merged<D: Description>(
    members: &[(Id, D)],
    patch: Node,
    mut absent: impl FnMut(&Id),
) -> Result<Merged<D>, Invalid> {
    match patch.shape() {
        Shape::Null => return Ok(Default::default()),
        Shape::Map => {}
        Shape::Scalar | Shape::List => {
            return Err(Flaw::InvalidValue.because(
                r#"in a patch a list would replace every member; write {"id": {}} to add one and {"id": null} to remove one"#,
            ));
        }
    }
    let mut edits = super::Members::new(2 * D::LIMIT);
    patch.entries(|id, fields| {
        let id: Id = id.parse()?;
        let member = edited(&id, find(members, &id), fields)?;
        edits.add(id, member)
    })?;
    let edits = edits.finish()?;
    let ids =
        |is_kept| edits.iter().filter(move |(_, it)| it.is_some() == is_kept).map(|(id, _)| id);
    ids(false).filter(|id| find(members, id).is_none()).for_each(&mut absent);
    let news = ids(true).cloned().collect();
    Ok((spliced(members, edits), news))
}

/// The member after the patch, or `None` if the patch removes it.
fn edited<D: Description>(id: &Id, before: Option<&D>, fields: Node) -> Result<Option<D>, Invalid> {
    match fields.shape() {
        Shape::Null => return Ok(None),
        Shape::Map => {}
        Shape::Scalar | Shape::List => {
            return Err(fields.expected("an object, or null to remove the member"));
        }
    }
    let mut member = before.cloned().unwrap_or_default();
    let mut name = None;
    fields.fields(D::FIELDS, |field, value| {
        refuse_blank(value)?;
        match field {
            "id" => name = Some(value),
            _ => member.set(field, value)?,
        }
        Ok(())
    })?;
    check_same_name(id.as_str(), name)?;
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

/// Draining a misspelt id would otherwise add a consumer and drain nothing.
fn refuse_new_and_drained(
    before: &Document,
    after: &[(Id, Consumer)],
    patched: &[Id],
) -> Result<(), Invalid> {
    let is_slip = |id: &&Id| {
        find(after, id).is_some_and(|consumer| !consumer.is_active())
            && before.position_of(id.as_str()).is_none()
    };
    let Some(id) = patched.iter().find(is_slip) else { return Ok(()) };
    let cure = format!("the pool has no consumer `{id}` to drain; check the spelling");
    Err(Flaw::InvalidValue.because(cure).at(format_args!("consumers.{id}.weight")))
}
