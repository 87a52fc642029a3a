//! These tests hold the schemas in `bodies` to the parser in `pool`. They fail if either side
//! gains or loses a field or a word.
//!
//! The parser is asked what it knows by sending it something that it cannot know: its error then
//! lists the fields, or the words, that it would have taken.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::pool::{Enrolment, Invalid, Patch, Submission, read_check_in, read_lookup, read_probe};

/// This resembles no field and no word, so an error lists them all and does not suggest just one.
const NONSENSE: &str = "0000";

type Names = BTreeSet<String>;
type Parser = fn(Value) -> Result<(), Invalid>;

/// The bodies that hold a pool's settings and members, by the name of their schema.
const DOCUMENT_PARSERS: [(&str, Parser); 2] = [("Submission", submit), ("Patch", patch)];

/// Parses these fields as part of a document that is otherwise valid.
fn submit(mut fields: Value) -> Result<(), Invalid> {
    let document = fields.as_object_mut().unwrap();
    document.entry("consumers").or_insert(json!(["a", "b", "c"]));
    Submission::read(fields.to_string().as_bytes()).map(drop)
}

fn patch(fields: Value) -> Result<(), Invalid> {
    let before = Submission::read(b"consumers: [a, b, c]")?.document;
    Patch::read(fields.to_string().as_bytes())?
        .apply(&before, |_| Default::default(), |_| {})
        .map(drop)
}

fn schema(name: &str) -> &'static Value {
    static API: LazyLock<Value> = LazyLock::new(|| serde_json::from_str(super::COMMITTED).unwrap());
    API["components"]["schemas"].get(name).unwrap_or_else(|| panic!("no schema is called {name}"))
}

/// Returns the schema that an optional field refers to, or the field's own if it refers to none.
fn resolved(field: &'static Value) -> &'static Value {
    let choices = field["oneOf"].as_array().into_iter().flatten();
    match choices.chain([field]).find_map(|choice| choice["$ref"].as_str()) {
        Some(path) => schema(path.trim_start_matches("#/components/schemas/")),
        None => field,
    }
}

fn described_fields(schema: &Value) -> Names {
    schema["properties"].as_object().unwrap().keys().cloned().collect()
}

fn described_words(schema: &Value) -> Option<Names> {
    schema.get("enum").map(|words| serde_json::from_value(words.clone()).unwrap())
}

/// Returns the names that an error lists after `lead`.
fn listed_in(error: &Invalid, lead: &str) -> Option<Names> {
    let message = error.to_string();
    let (_, list) = message.split_once(lead)?;
    Some(list.split(", ").map(str::to_owned).collect())
}

/// Returns the fields that `parse` knows in the map that it is given.
fn parsed_fields(parse: impl Fn(Value) -> Result<(), Invalid>) -> Names {
    let error = parse(json!({NONSENSE: 1})).expect_err("an unknown field must be refused");
    listed_in(&error, "the fields here are: ").unwrap_or_else(|| panic!("no fields in: {error}"))
}

/// Returns the words that `parse` knows for a field, or `None` if the field takes no fixed words.
fn parsed_words(parse: Parser, field: &str) -> Option<Names> {
    listed_in(&parse(json!({field: NONSENSE})).err()?, "is not one of: ")
}

#[test]
fn documents_and_patches_have_the_fields_that_the_parser_knows() {
    for (name, parse) in DOCUMENT_PARSERS {
        assert_eq!(described_fields(schema(name)), parsed_fields(parse), "{name}");
    }
}

#[test]
fn rollout_and_health_have_the_fields_that_the_parser_knows() {
    for (name, parse) in DOCUMENT_PARSERS {
        let described = described_fields(resolved(&schema(name)["properties"]["rollout"]));
        assert_eq!(described, parsed_fields(|map| parse(json!({"rollout": map}))), "{name}");
        let described = described_fields(schema("HealthRules"));
        assert_eq!(described, parsed_fields(|map| parse(json!({"health": map}))), "{name}");
    }
}

#[test]
fn members_have_the_fields_that_the_parser_knows() {
    for (name, parse) in DOCUMENT_PARSERS {
        for (field, member) in [("consumers", "Consumer"), ("producers", "Producer")] {
            let mut described = described_fields(schema(member));
            // The schemas show the id as the member's key, but the parser also takes it as a field.
            described.insert("id".to_owned());
            let parsed = parsed_fields(|map| parse(json!({field: {"a": map}})));
            assert_eq!(described, parsed, "{name}.{field}");
        }
    }
}

#[test]
fn settings_have_the_words_that_the_parser_knows() {
    for (name, parse) in DOCUMENT_PARSERS {
        assert!(parsed_words(parse, "strategy").is_some(), "the error no longer lists the words");
        for (field, described) in schema(name)["properties"].as_object().unwrap() {
            let described = described_words(resolved(described));
            assert_eq!(described, parsed_words(parse, field), "{name}.{field}");
        }
    }
}

#[test]
fn the_other_bodies_have_the_fields_that_their_parsers_know() {
    let parsers: [(&str, Parser); 4] = [
        ("ProbeReport", |body| read_probe(body.to_string().as_bytes()).map(drop)),
        ("Enrolment", |body| Enrolment::read(body.to_string().as_bytes()).map(drop)),
        ("CheckIn", |body| read_check_in(body.to_string().as_bytes()).map(drop)),
        ("Lookup", |body| read_lookup(body.to_string().as_bytes()).map(drop)),
    ];
    for (name, parse) in parsers {
        assert_eq!(described_fields(schema(name)), parsed_fields(parse), "{name}");
        parse(schema(name)["example"].clone()).unwrap();
    }
}

#[test]
fn the_canonical_document_has_every_field_that_is_kept() {
    let parts = schema("Document")["allOf"].as_array().unwrap();
    let described: Names = parts.iter().flat_map(|part| described_fields(resolved(part))).collect();
    let mut kept = parsed_fields(submit);
    kept.remove("adopt");
    assert_eq!(described, kept);
}

#[test]
fn the_examples_of_documents_and_patches_are_valid() {
    for (name, parse) in DOCUMENT_PARSERS {
        parse(schema(name)["example"].clone()).unwrap();
    }
}
