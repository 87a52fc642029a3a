//! These property tests feed the readers random input, from fixed seeds.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Enrolment, Patch, Submission, read_lookup};

fn random_word(rng: &mut Rng, tail: &str) -> String {
    let tail: Vec<_> = tail.chars().collect();
    let first = rng.choice(["a", "0", "_", "[", "é", "東", "no", "null", "1.0"]).unwrap();
    first.chars().chain((0..rng.usize(..6)).map(|_| tail[rng.usize(..tail.len())])).collect()
}

fn random_document(rng: &mut Rng) -> Value {
    let id = |rng: &mut Rng| random_word(rng, "az09._-:/@%+=[]ßж\u{94d}");
    let consumer = |rng: &mut Rng| {
        let most = *rng.choice(&[3, 5_000, 1_000_000_000]).unwrap();
        let weight = f64::from(rng.u32(..=most)) / 1000.0;
        let (address, zone) =
            (rng.bool().then(|| id(rng)), random_word(rng, "a \"\\<'#:,🙂\u{a0}"));
        json!({"id": id(rng), "address": address, "weight": weight, "zone": zone})
    };
    json!({
        "fanout": rng.u8(1..3),
        "strategy": rng.choice(["", "hash", "Balanced"]),
        "rebalance": rng.choice(["", "never", "always"]),
        "spread": rng.choice(["", "none"]),
        "unlisted": rng.choice(["", "hash"]),
        "consumers": (0..rng.usize(2..6)).map(|_| consumer(rng)).collect::<Value>(),
        "producers": (0..rng.usize(..6)).map(|_| id(rng)).collect::<Value>(),
    })
}

#[test]
fn the_canonical_form_reads_back_as_itself() {
    let read = |text: &str| Submission::read(text.as_bytes()).map(|submission| submission.document);
    let mut valid = 0;
    for seed in 0..2000 {
        let Ok(document) = read(&random_document(&mut Rng::with_seed(seed)).to_string()) else {
            continue;
        };
        let canonical = serde_json::to_string(&document).unwrap();
        // With a comment in front, the text is no longer JSON, so it is read as YAML.
        for text in [canonical.clone(), format!("# yaml\n{canonical}")] {
            let again = read(&text).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            assert_eq!(
                (&again, &serde_json::to_string(&again).unwrap()),
                (&document, &canonical),
                "seed {seed}"
            );
        }
        valid += 1;
    }
    assert!(valid > 1500, "only {valid} documents were valid");
}

#[test]
fn no_bytes_make_a_reader_panic() {
    const YAML: &str = "fanout: 1\nconsumers:\n  a: &x {weight: 2}\n  b:\n    <<: *x\nproducers:\n- p\n- id: q\nadopt: {p: [a]}\n";
    const PIECES: &str = "[1:3] [a:c] [1-2,9] { } [ ] , : \" ' \\ \\u \\ud800 \n \r \t - ? & * &x *x <<: ! !!str | > # % --- ... ~ null 1e999 -0 é \u{feff} \0";
    let pieces: Vec<_> = PIECES.split(' ').chain([" "]).collect();
    let base = Submission::read(YAML.as_bytes()).unwrap().document;
    let (mut accepted, mut refused) = (0, 0);
    let cases = std::env::var("ALLOT_TEST_CASES").map_or(20_000, |cases| cases.parse().unwrap());
    for seed in 0..cases {
        let rng = &mut Rng::with_seed(seed);
        let mut bytes = match rng.u8(..5) {
            0 => Vec::new(),
            1 => random_document(rng).to_string().into_bytes(),
            2 => serde_json::to_vec(&base).unwrap(),
            _ => YAML.into(),
        };
        for _ in 0..rng.usize(1..8) {
            let start = rng.usize(..=bytes.len());
            let end = rng.usize(start..=bytes.len().min(start + 4));
            let insert = if rng.u8(..12) == 0 {
                vec![rng.u8(..)]
            } else {
                rng.choice(&pieces).unwrap().as_bytes().into()
            };
            bytes.splice(start..end, insert);
        }
        let results = [
            Submission::read(&bytes).map(drop),
            Patch::read(&bytes)
                .and_then(|patch| patch.apply(&base, |_| Default::default(), |_| {}))
                .map(drop),
            read_lookup(&bytes).map(drop),
            Enrolment::read(&bytes).map(drop),
        ];
        for result in results {
            match result.map_err(|error| error.to_string()) {
                Ok(()) => accepted += 1,
                Err(message) => {
                    assert!(
                        message.len() < 2000 && !message.contains('\n'),
                        "seed {seed}: {message}"
                    );
                    refused += 1;
                }
            }
        }
    }
    assert!(accepted > 100 && refused > 100, "{accepted} accepted, {refused} refused");
}
