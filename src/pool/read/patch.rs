//! JSON Merge Patch (RFC 7396) on the canonical document.

use std::collections::BTreeMap;

use super::members::{Description, agree_on_id};
use super::node::{self, Node, Shape};
use super::{FIELDS, Submission, read_adopt, set};
use crate::pool::{Consumer, Document, Flaw, Id, Invalid};

/// Well-formed JSON, kept as text until the document that it changes is known.
#[derive(Debug)]
pub struct Patch(String);

impl Patch {
    pub fn read(bytes: &[u8]) -> Result<Self, Invalid> {
        let text = node::decode(bytes)?;
        let root = Node::from_json(&text).map_err(|error| {
            Flaw::Unreadable.because(format_args!("a patch is JSON only, and this is {error}"))
        })?;
        if root.shape() != Shape::Map {
            return Err(root.expected("a JSON object"));
        }
        Ok(Self(text.into_owned()))
    }

    /// `absent` is told of each member that the patch removes and the document does not have.
    pub fn apply(
        &self,
        document: &Document,
        mut absent: impl FnMut(&Id),
    ) -> Result<Submission, Invalid> {
        let mut settings = document.settings;
        let mut consumers: BTreeMap<_, _> = document.consumers.iter().cloned().collect();
        let mut producers: BTreeMap<_, _> =
            document.producers.iter().map(|id| (id.clone(), ())).collect();
        let mut adopt = Vec::new();
        Node::from_json(&self.0)?.fields(FIELDS, |field, value| {
            refuse_blank(value)?;
            match field {
                "consumers" => merge(&mut consumers, value, &mut absent),
                "producers" => merge(&mut producers, value, &mut absent),
                "adopt" => read_adopt(value).map(|lists| adopt = lists),
                _ => set(&mut settings, field, value),
            }
        })?;
        refuse_new_and_drained(document, &consumers)?;
        let (consumers, producers) =
            (consumers.into_iter().collect(), producers.into_keys().collect());
        Ok(Submission { document: Document::new(settings, consumers, producers)?, adopt })
    }
}

fn merge<D: Description + Clone>(
    members: &mut BTreeMap<Id, D>,
    patch: Node,
    mut absent: impl FnMut(&Id),
) -> Result<(), Invalid> {
    match patch.shape() {
        Shape::Null => members.clear(),
        Shape::Map => {
            let mut edits = super::Members::new(2 * D::LIMIT);
            patch.entries(|id, fields| {
                let id: Id = id.parse()?;
                let member = edited(&id, members.get(&id), fields)?;
                edits.add(id, member)
            })?;
            for (id, member) in edits.finish()? {
                match member {
                    Some(member) => drop(members.insert(id, member)),
                    None if members.remove(&id).is_none() => absent(&id),
                    None => {}
                }
            }
        }
        Shape::Scalar | Shape::List => {
            return Err(Flaw::InvalidValue.because(
                r#"in a patch a list would replace every member; write {"id": {}} to add one and {"id": null} to remove one"#,
            ));
        }
    }
    Ok(())
}

/// The member after the patch, or `None` if the patch removes it.
fn edited<D: Description + Clone>(
    id: &Id,
    before: Option<&D>,
    fields: Node,
) -> Result<Option<D>, Invalid> {
    match fields.shape() {
        Shape::Null => return Ok(None),
        Shape::Map => {}
        Shape::Scalar | Shape::List => {
            return Err(fields.expected("an object, or null to remove the member"));
        }
    }
    let mut member = before.cloned().unwrap_or_default();
    fields.fields(D::FIELDS, |field, value| {
        refuse_blank(value)?;
        match field {
            "id" => agree_on_id(&mut Some(id.clone()), value),
            _ => member.set(field, value),
        }
    })?;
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
    after: &BTreeMap<Id, Consumer>,
) -> Result<(), Invalid> {
    let is_slip = |(id, consumer): &(&Id, &Consumer)| {
        !consumer.is_active() && before.position_of(id.as_str()).is_none()
    };
    let Some((id, _)) = after.iter().find(is_slip) else { return Ok(()) };
    let cure = format!("the pool has no consumer `{id}` to drain; check the spelling");
    Err(Flaw::InvalidValue.because(cure).at(format_args!("consumers.{id}.weight")))
}
