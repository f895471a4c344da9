//! The limiters, the event loop, the SSE decoder and trace reading: `cargo bench`.

use std::fmt::Write;
use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use throttlelab::run::simulated::simulate;
use throttlelab::scenario::{Scenario, Source};
use throttlelab::trace::{Trace, TraceSettings};
use throttlelab_core::units::Time;
use throttlelab_core::wire::sse::Decoder;
use throttlelab_mock::service::{Attempt, Profile, Service};

/// Ten minutes at about one and a half times the limit.
fn overloaded(capacity: &str) -> Scenario {
    let text = format!(
        "
deployments: {{ main: {{ {capacity} }} }}
workloads:
  chat:
    stages: [steady: {{ rate: 20/s, for: 10m }}]
    prompt_tokens: {{ lognormal: {{ median: 800, p95: 3000 }} }}
    max_tokens: 300
strategies: {{ none: none, sdk: openai-python, adaptive: adaptive }}"
    );
    Source::from_text("bench", &text).load().unwrap()
}

fn limiters(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("limiter");
    let standard = Profile::ALL
        .map(|profile| (profile.name(), format!("standard: {{ tpm: 1M, limiter: {profile} }}")));
    for (name, capacity) in
        standard.into_iter().chain([("ptu", "provisioned: { ptu: 400 }".to_owned())])
    {
        let mut service = Service::new(&overloaded(&capacity).deployments, 1).unwrap();
        let (mut now, attempt) = (Time::ZERO, Attempt::new(1100, 200, Some(300)));
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                now += Time::from_millis(50);
                service.send(now, black_box(&attempt))
            });
        });
    }
}

fn event_loop(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("event loop");
    let scenario = overloaded("standard: { tpm: 1M }");
    for strategy in &scenario.strategies {
        let run = || simulate(&scenario, strategy, 1).unwrap();
        group.throughput(Throughput::Elements(run().total().counts.requests));
        group.bench_function(&strategy.name, |bencher| bencher.iter(run));
    }
}

fn sse_decoder(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("sse");
    let stream = "data: {\"id\":\"chatcmpl-1\",\"choices\":[{\"index\":0,\"delta\":{\"content\":\" word\"}}]}\n\n".repeat(1000);
    group.throughput(Throughput::Bytes(stream.len() as u64));
    for chunk_bytes in [50, 16_384] {
        group.bench_function(format!("chunks of {chunk_bytes} bytes"), |bencher| {
            bencher.iter(|| {
                let mut decoder = Decoder::default();
                for chunk in stream.as_bytes().chunks(chunk_bytes) {
                    decoder.feed(chunk, |event| _ = black_box(event)).unwrap();
                }
            });
        });
    }
}

fn trace_reading(criterion: &mut Criterion) {
    const ROWS: u64 = 50_000;
    let mut group = criterion.benchmark_group("trace");
    group.throughput(Throughput::Elements(ROWS));
    let (mut csv, mut lines) =
        ("timestamp,prompt_tokens,output_tokens\n".to_owned(), String::new());
    for row in 0..ROWS {
        let at = format!("2026-05-04 {:02}:{:02}:{:02}.25", row / 3600, row / 60 % 60, row % 60);
        let (prompt, output) = (row * 37 % 4000, row * 11 % 500);
        writeln!(csv, "{at},{prompt},{output}").unwrap();
        writeln!(
            lines,
            r#"{{"timestamp":"{at}","prompt_tokens":{prompt},"output_tokens":{output}}}"#
        )
        .unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("trace.csv", csv), ("trace.jsonl", lines)] {
        std::fs::write(folder.path().join(name), text).unwrap();
        let settings = TraceSettings::new(vec![name.into()]);
        group.bench_function(name, |bencher| {
            bencher.iter(|| Trace::load(&settings, folder.path()).unwrap())
        });
    }
}

criterion_group!(benches, limiters, event_loop, sse_decoder, trace_reading);
criterion_main!(benches);
