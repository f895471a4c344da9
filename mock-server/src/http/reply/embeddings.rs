//! Programs store and compare vectors, so these are of unit length and the same for one input.

use std::convert::Infallible;
use std::iter::once;

use axum::body::Body;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::stream;
use rand::RngExt;

use crate::random::Seed;
use crate::wire::Usage;
use crate::wire::request::Encoding;

/// Vectors are made as they are sent, since a full batch is tens of megabytes.
pub fn body(
    seeds: Vec<u64>,
    dimensions: u64,
    encoding: Encoding,
    model_json: &str,
    usage: Usage,
) -> Body {
    let tokens = usage.prompt_tokens;
    let head = format!(
        r#"{{"object":"list","model":{model_json},"usage":{{"prompt_tokens":{tokens},"total_tokens":{tokens}}},"data":["#
    );
    let entries = seeds.into_iter().enumerate().map(move |(index, seed)| {
        let comma = if index == 0 { "" } else { "," };
        let mut entry = String::with_capacity(64 + 6 * dimensions as usize);
        append!(
            &mut entry,
            comma,
            r#"{"object":"embedding","index":"#,
            index as u64,
            r#","embedding":"#
        );
        encode(&unit_vector(seed, dimensions), encoding, &mut entry);
        entry + "}"
    });
    let parts = once(head).chain(entries).chain(once("]}".to_owned()));
    Body::from_stream(stream::iter(parts.map(Ok::<_, Infallible>)))
}

fn unit_vector(seed: u64, dimensions: u64) -> Vec<f32> {
    let mut rng = Seed::new(seed).rng();
    let mut vector: Vec<f32> = (0..dimensions).map(|_| rng.random::<f32>() - 0.5).collect();
    let length = vector.iter().map(|part| part * part).sum::<f32>().sqrt();
    vector.iter_mut().for_each(|part| *part /= length);
    vector
}

fn encode(vector: &[f32], encoding: Encoding, out: &mut String) {
    match encoding {
        Encoding::Float => out.push_str(&serde_json::to_string(vector).expect("numbers are JSON")),
        Encoding::Base64 => {
            let bytes = Vec::from_iter(vector.iter().map(|part| part.to_le_bytes()));
            out.push('"');
            BASE64_STANDARD.encode_string(bytes.as_flattened(), out);
            out.push('"');
        }
    }
}
