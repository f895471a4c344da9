//! Timed requests to real deployments of 10,000 TPM and 60 RPM, measured in 2024 and published by
//! the author of github.com/stuartleeks/aoai-testing.

use throttlelab_mock::wire::charge::message_estimate;

use super::*;

struct Recording {
    /// `None` for gpt-35-turbo, which was then charged for `max_tokens` alone.
    message_characters: Option<u64>,
    max_tokens: Option<u64>,
    /// Milliseconds, remaining tokens and remaining requests of each 200.
    served: &'static [(u64, i64, i64)],
    /// Milliseconds of the 429s that followed, none of which had a remainder.
    refused: &'static [u64],
}

const RECORDINGS: [Recording; 5] = [
    Recording {
        message_characters: None,
        max_tokens: Some(1000),
        served: &[
            (0, 9000, 9),
            (912, 8000, 8),
            (2193, 7000, 7),
            (3237, 6000, 6),
            (4652, 5000, 5),
            (5941, 4000, 4),
            (7493, 3000, 3),
            (8484, 2000, 2),
            (9528, 1000, 1),
            (10642, 0, 1),
        ],
        refused: &[],
    },
    Recording {
        message_characters: None,
        max_tokens: Some(10),
        served: &[
            (0, 9990, 9),
            (316, 9980, 8),
            (673, 9970, 7),
            (980, 9960, 6),
            (1299, 9950, 5),
            (1616, 9940, 4),
            (1882, 9930, 3),
            (2201, 9920, 2),
            (2507, 9910, 1),
            (2799, 9900, 0),
        ],
        refused: &[3159, 3277, 3388, 3494, 3621, 3720, 3822, 3944, 4049, 4151],
    },
    Recording {
        message_characters: Some(233),
        max_tokens: None,
        served: &[
            (0, 9301, 9),
            (6007, 8602, 8),
            (11926, 7903, 8),
            (17123, 7204, 8),
            (22766, 6505, 8),
            (28885, 5806, 8),
            (33818, 5107, 8),
            (39219, 4408, 8),
            (45539, 3709, 8),
            (51292, 3010, 8),
        ],
        refused: &[],
    },
    Recording {
        message_characters: Some(28),
        max_tokens: Some(1000),
        served: &[
            (0, 8992, 9),
            (2570, 7984, 8),
            (4342, 6976, 7),
            (6270, 5968, 6),
            (7876, 4960, 5),
            (9624, 3952, 4),
            (11662, 2944, 4),
            (13711, 1936, 4),
            (15652, 928, 4),
        ],
        refused: &[17571],
    },
    Recording {
        message_characters: Some(28),
        max_tokens: Some(2000),
        served: &[(0, 7992, 9), (1859, 5984, 8), (4289, 3976, 7), (6000, 1968, 6)],
        refused: &[],
    },
];

#[test]
fn observed_2024_reproduces_every_recorded_status_and_header() {
    for recording in RECORDINGS {
        let mut service = standard(json!({ "tpm": 10_000, "rpm": 60, "limiter": "observed-2024" }));
        let prompt = recording.message_characters.map_or(0, message_estimate);
        let attempt = Attempt::new(prompt, 5, recording.max_tokens);
        let served = recording.served.iter().map(|&(at, t, r)| (at, (200, Some(t), Some(r))));
        let refused = recording.refused.iter().map(|&at| (at, (429, None, None)));
        for (at, expected) in served.chain(refused) {
            let reply @ Reply { headers, .. } = service.send(ms(at), &attempt);
            let got = (reply.status(), headers.tokens.remaining, headers.requests.remaining);
            assert_eq!(got, expected, "at {at} ms with a cap of {:?}", recording.max_tokens);
        }
    }
}
