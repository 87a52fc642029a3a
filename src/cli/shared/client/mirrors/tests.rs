//! Holds each type that the command line parses to the server's description of that answer.
//!
//! Parsing a sample would not do: if the server renamed an optional field, the command line would
//! go on parsing, and silently find nothing there.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::*;
use crate::http::{self, Index, Out};
use crate::plan::Failover;
use crate::service::{Holders, Status};
use crate::store::PastList;

#[test]
fn the_server_sends_every_field_that_the_command_line_reads() -> Result<()> {
    let api = Api(serde_json::from_str(http::COMMITTED_OPENAPI)?);
    api.check::<Problem>(&json!({"$ref": "#/components/schemas/Problem"}))?;
    api.check::<Index>(api.answer("get", "/v1/pools"))?;

    api.check_route::<Document>("get", "")?;
    api.check_route::<VerbatimDocument>("get", "")?;
    api.check_route::<PastList>("get", "/assignments/{producer}")?;
    api.check_route::<Assignment>("get", "/assignments/{producer}")?;
    api.check_route::<ConsumerDetail>("get", "/consumers/{id}")?;
    api.check::<Target>(&json!({"$ref": "#/components/schemas/Target"}))?;
    api.check_route::<Failover>("get", "/consumers/{id}/failover")?;
    api.check_route::<Holders>("get", "/consumers/{id}/holders")?;
    api.check_route::<Difference>("get", "/diff")?;
    api.check_route::<Generations>("get", "/generations")?;
    api.check_route::<Generation>("get", "/generations/{version}")?;
    api.check_route::<Assignments>("post", "/lookup")?;
    api.check_route::<Out>("get", "/out")?;
    api.check_route::<Roster>("get", "/producers")?;
    api.check_route::<RosterEntry>("get", "/producers/{id}")?;
    api.check_route::<ProducerStatus>("get", "/producers/{id}/status")?;
    api.check_route::<CheckInReceipt>("put", "/producers/{id}/status")?;
    api.check_route::<Consumers>("get", "")?;
    api.check_route::<ReportReceipt>("put", "/probes/{name}")?;
    api.check_route::<Report>("get", "/report")?;
    api.check_route::<Status>("get", "/status")?;
    for (method, route) in [
        ("put", ""),
        ("put", "/drain"),
        ("delete", "/drain"),
        ("put", "/zones/{zone}/drain"),
        ("delete", "/zones/{zone}/drain"),
        ("put", "/traffic"),
        ("delete", "/traffic"),
        ("post", "/expire"),
        ("post", "/rebalance"),
        ("post", "/rollback"),
        ("post", "/rollout/pause"),
        ("post", "/rollout/resume"),
        ("post", "/rollout/finish"),
    ] {
        api.check_route::<Written>(method, route)?;
        api.check_route::<Receipt>(method, route)?;
    }
    Ok(())
}

#[test]
fn a_field_that_the_server_renames_or_retypes_is_noticed() -> Result<()> {
    let description = serde_json::from_str::<Value>(http::COMMITTED_OPENAPI)?.to_string();
    for (before, after, complaint) in [
        (r#""steps":"#, r#""batches":"#, "no field `steps`"),
        (r#""remaining":"#, r#""left":"#, "no field `remaining`"),
        (r#""addresses":"#, r#""targets":"#, "no field `addresses`"),
        (r#""type":["integer","null"]"#, r#""type":["string","null"]"#, r#"the type "string""#),
        (r#""type":"boolean""#, r#""type":["boolean","null"]"#, r#"the type "null""#),
        (r#""changed","#, "", "may leave `changed` out"),
    ] {
        let api = Api(serde_json::from_str(&description.replace(before, after))?);
        let error = api.check_route::<Written>("put", "").expect_err(before);
        assert!(format!("{error:#}").contains(complaint), "{before}: {error:#}");
    }
    Ok(())
}

/// The server's OpenAPI description.
struct Api(Value);

impl Api {
    /// Checks `T` against the answer of a route below `/v1/pools/{pool}`.
    fn check_route<T: ToSchema>(&self, method: &str, route: &str) -> Result<()> {
        self.check::<T>(self.answer(method, &format!("/v1/pools/{{pool}}{route}")))
    }

    fn answer(&self, method: &str, path: &str) -> &Value {
        let success = &self.0["paths"][path][method]["responses"]["200"];
        let schema = &success["content"]["application/json"]["schema"];
        assert!(schema.is_object(), "the server describes no answer to {method} {path}");
        schema
    }

    /// Checks that `T` can read `answer`. Where a parameter chooses among several forms of an
    /// answer, one of them is enough.
    fn check<T: ToSchema>(&self, answer: &Value) -> Result<()> {
        let mut named = Vec::new();
        T::schemas(&mut named);
        let named = json!(BTreeMap::from_iter(named));
        let read = expand(&json!(T::schema()), &named);
        let sent = expand(answer, &self.0["components"]["schemas"]);
        let outcomes = forms(&sent).into_iter().map(|form| can_read(&read, &form));
        let outcome = outcomes.reduce(|first, next| if next.is_ok() { next } else { first });
        outcome
            .context("the answer has no form")?
            .with_context(|| format!("`{}` does not match the server's answer", T::name()))
    }
}

/// Replaces each `$ref` with the schema that it names, and each `allOf` with one object.
fn expand(schema: &Value, named: &Value) -> Value {
    if let Some(reference) = schema["$ref"].as_str() {
        let name = reference.trim_start_matches("#/components/schemas/");
        return expand(named.get(name).expect(reference), named);
    }
    if let Some(parts) = schema["allOf"].as_array() {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for part in parts.iter().map(|part| expand(part, named)) {
            properties.extend(part["properties"].as_object().cloned().unwrap_or_default());
            required.extend_from_slice(items(&part["required"]));
        }
        return json!({"type": "object", "properties": properties, "required": required});
    }
    match schema {
        Value::Object(entries) => {
            entries.iter().map(|(key, value)| (key.clone(), expand(value, named))).collect()
        }
        Value::Array(values) => values.iter().map(|value| expand(value, named)).collect(),
        scalar => scalar.clone(),
    }
}

/// Splits a schema with `oneOf`, or with several types, into schemas of one type each.
fn forms(schema: &Value) -> Vec<Value> {
    if let Some(alternatives) = schema["oneOf"].as_array() {
        return alternatives.iter().flat_map(forms).collect();
    }
    let Some(types) = schema["type"].as_array() else { return vec![schema.clone()] };
    let with_type = |name: &Value| {
        let mut form = schema.clone();
        form["type"] = name.clone();
        form
    };
    types.iter().map(with_type).collect()
}

/// Checks that a reader with the schema `read` understands every value that `sent` allows.
fn can_read(read: &Value, sent: &Value) -> Result<()> {
    let readable = forms(read);
    // A schema without a type is that of a `Value`, which can hold anything.
    if readable.iter().any(|read| read["type"].is_null()) {
        return Ok(());
    }
    for sent in forms(sent) {
        let Some(read) = readable.iter().find(|read| read["type"] == sent["type"]) else {
            bail!("the server may send the type {}, which is not expected", sent["type"]);
        };
        match read["type"].as_str() {
            Some("object") => can_read_object(read, &sent)?,
            Some("array") => can_read(&read["items"], &sent["items"])?,
            _ => can_read_words(read, &sent)?,
        }
    }
    Ok(())
}

fn can_read_object(read: &Value, sent: &Value) -> Result<()> {
    let Some(fields) = read["properties"].as_object() else {
        return can_read(&read["additionalProperties"], &sent["additionalProperties"]);
    };
    for (name, field) in fields {
        let Some(sent_field) = sent["properties"].get(name) else {
            bail!("the server sends no field `{name}`");
        };
        let is_required = |object: &Value| items(&object["required"]).contains(&json!(name));
        ensure!(is_required(sent) || !is_required(read), "the server may leave `{name}` out");
        can_read(field, sent_field).with_context(|| format!("in the field `{name}`"))?;
    }
    Ok(())
}

/// Checks that a reader which knows only the words of an `enum` is sent no others.
fn can_read_words(read: &Value, sent: &Value) -> Result<()> {
    let Some(known) = read["enum"].as_array() else { return Ok(()) };
    let words = sent["enum"].as_array().context("the server may send any word")?;
    ensure!(words.iter().all(|word| known.contains(word)), "the server may send {}", sent["enum"]);
    Ok(())
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}
