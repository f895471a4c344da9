//! The examples in the README and the manual work as written.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::serve::Serving;
use crate::support::{Finished, Lab};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// No test may reach it.
const SOME_RESOURCE: &str = "https://NAME.openai.azure.com";

fn pages() -> Vec<(PathBuf, String)> {
    let manual =
        fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = manual
        .chain([Path::new(ROOT).join("README.md")])
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// Each fenced block's language and text.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

fn is_scenario(block: &str) -> bool {
    ["deployments:", "workloads:"].iter().all(|key| block.lines().any(|line| line.starts_with(key)))
}

/// A folder with the files that the examples take a reader to have.
fn reader_s_folder() -> Lab {
    let lab = Lab::new();
    fs::create_dir(lab.path("scenarios")).unwrap();
    for file in fs::read_dir(Path::new(ROOT).join("scenarios")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), lab.path("scenarios").join(file.file_name())).unwrap();
    }
    lab.write("calls.jsonl", r#"{"timestamp":0,"prompt_tokens":90,"output_tokens":5}"#);
    lab.write(
        "requests.csv",
        "timestamp,prompt_tokens,output_tokens\n0,900,50\n20,400,80\n60,1200,30\n",
    );
    lab
}

/// A page's scenarios become `scenario.yaml` in turn, for the commands that follow them.
fn run_examples(page: &str) -> usize {
    let (lab, mut examples) = (reader_s_folder(), 0);
    for (language, block) in blocks(page) {
        if language == "yaml" && is_scenario(block) {
            lab.write("scenario.yaml", block);
            // One without a limit to simulate is for --live, and is only checked.
            if !lab
                .run("check scenario.yaml")
                .exits(0)
                .stderr
                .contains("cannot run in virtual time")
            {
                lab.run("run scenario.yaml").exits(0);
            }
            examples += 1;
        }
        let joined = block.replace("\\\n", " ");
        for line in joined
            .lines()
            .filter(|_| language == "sh")
            .filter_map(|line| line.strip_prefix("throttlelab "))
        {
            assert!(!line.contains("--live") && !line.starts_with("proxy"), "{line}");
            lab.run(line).exits(if line.contains("# exits 1") { 1 } else { 0 });
            examples += 1;
        }
    }
    examples
}

#[test]
fn every_scenario_and_command_runs() {
    let pages = pages();
    let examples: usize = std::thread::scope(|scope| {
        let spawn = |(path, page): &'_ (PathBuf, String)| {
            let (name, page) = (path.display().to_string(), page.clone());
            std::thread::Builder::new()
                .name(name)
                .spawn_scoped(scope, move || run_examples(&page))
                .unwrap()
        };
        pages
            .iter()
            .map(spawn)
            .collect::<Vec<_>>()
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum()
    });
    assert!(examples >= pages.len());
}

#[test]
fn every_relative_link_leads_to_a_file_and_its_heading() {
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().replace(' ', "-").to_lowercase();
        kept.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
    };
    for (path, page) in pages() {
        let targets = page.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, heading) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                let text = fs::read_to_string(&file).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(
                file.exists() && (heading.is_empty() || has_heading()),
                "{}: {target}",
                path.display()
            );
        }
    }
}

#[test]
#[ignore = "needs Python, and makes two whole plans"]
fn every_command_in_the_readme_works() {
    let read = |path: &str| fs::read_to_string(Path::new(ROOT).join(path)).unwrap();
    let (lab, readme) = (reader_s_folder(), read("README.md"));
    lab.write("app.py", read("tests/sdk/programs/standard_library.py"));
    lab.write("429.txt", "HTTP/1.1 429\nretry-after: 6\n\nexceeded token rate limit");
    let commands = blocks(&readme).filter(|(language, _)| ["console", "sh"].contains(language));
    let (lines, mut printed) = (commands.flat_map(|(_, block)| block.lines()), String::new());
    for line in lines.map(|line| line.split(" #").next().unwrap().trim()) {
        let arguments = line
            .strip_prefix("throttlelab ")
            .or(line.strip_prefix("cargo run --profile quick -- "));
        match arguments.map(|arguments| arguments.replace("-- python ", "-- python3 ")) {
            Some(server) if server.starts_with("serve") || server.contains("--watch") => {
                serves(&lab, &server)
            }
            Some(proxy) if proxy.starts_with("proxy") => {
                assert!(proxy.contains(SOME_RESOURCE));
                serves(&lab, &proxy.replace(SOME_RESOURCE, "http://127.0.0.1:1"))
            }
            Some(arguments) => printed += &lab.run(&arguments).exits(0).stdout,
            // These would build the project again, so the CI scripts run them.
            None if line == "cargo test" => assert!(read(".ci/run").lines().any(|it| it == line)),
            None => assert!(["cargo install --path .", "pip install ."].contains(&line), "{line}"),
        }
    }
    let (_, answer) = blocks(&readme).find(|(language, _)| *language == "text").unwrap();
    for part in answer.split("\n\n") {
        assert!(words(&printed).contains(&words(part)), "{part}");
    }
}

fn words(text: &str) -> String {
    text.split_whitespace().collect()
}

#[cfg(unix)]
#[test]
#[ignore = "needs Python and curl, and waits half a minute for a limit"]
fn the_walk_through_goes_as_it_says() {
    let (lab, page) = (Lab::new(), include_str!("../../docs/walkthrough.md"));
    fs::create_dir(lab.path("examples")).unwrap();
    lab.write("examples/app.py", include_str!("../../examples/app.py"));
    // By the address that the page gives. Each really gets a free port.
    let mut servers = BTreeMap::<&str, Serving>::new();
    let mut printed = Vec::new();
    for (language, block) in blocks(page) {
        if language == "yaml" {
            lab.write("scenario.yaml", block);
            continue;
        }
        for line in block.lines() {
            let line = servers
                .iter()
                .fold(line.to_owned(), |line, (given, server)| line.replace(given, &server.url));
            let words = shlex::split(&line).unwrap();
            let mut command = std::process::Command::new(match &*words[0] {
                "throttlelab" => env!("CARGO_BIN_EXE_throttlelab"),
                other => other,
            });
            command.args(&words[1..]).current_dir(lab.path("")).env("no_proxy", "*");
            match &*words[1] {
                "serve" => {
                    _ = servers.insert("http://127.0.0.1:8429", Serving::start(&mut command))
                }
                "proxy" => {
                    _ = servers.insert("http://127.0.0.1:8430", Serving::start(&mut command))
                }
                _ => {
                    let ran = Finished::of(&mut command).exits(line.contains("# exits 1").into());
                    printed.extend((words[0] != "curl").then_some(ran.stdout));
                }
            }
        }
    }
    let [direct, watched, explained, planned, compared, shaped, audited] = &printed[..] else {
        panic!("{printed:?}");
    };
    for throttled in [direct, watched] {
        // 60 in each of one or two windows.
        assert!(
            (60..=120).contains(&throttled.split(' ').next().unwrap().parse::<u64>().unwrap()),
            "{throttled}"
        );
    }
    for (text, says) in [
        (explained, "Cause: requests"),
        (planned, "gpt-4o needs"),
        (compared, "With “queued”, all were on time"),
        (shaped, "150 of 150 calls were served"),
        (audited, "retry-after"),
    ] {
        assert!(words(&text.to_lowercase()).contains(&words(&says.to_lowercase())), "{text}");
    }
}

fn serves(lab: &Lab, arguments: &str) {
    let mut command = lab.command(&format!("{arguments} --port 0"));
    let mut server = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut output = BufReader::new(server.stdout.take().unwrap()).lines();
    let address = output.next().unwrap().unwrap().replace("listening on http://", "");
    let (mut socket, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    let asked = socket
        .write_all(b"GET / HTTP/1.0\r\n\r\n")
        .and_then(|()| socket.read_to_string(&mut reply));
    server.kill().unwrap();
    server.wait().unwrap();
    assert!(asked.is_ok() && reply.starts_with("HTTP/1.0 200"), "{arguments}: {reply}");
}

#[test]
fn the_rust_example_compiles_and_passes() -> Result<(), Box<dyn std::error::Error>> {
    use throttlelab_mock::http::Server;
    use throttlelab_mock::service::{Capacity, DeploymentSettings, StandardSettings};
    let run_my_client = |url: &str| assert!(url.starts_with("http://127.0.0.1:"));

    let quota = Capacity::Standard(StandardSettings::new(30_000));
    let server = Server::new([DeploymentSettings::new("chat", "gpt-4o", quota)]).start()?;
    run_my_client(&server.url());
    assert_eq!(server.mock().stats().total.throttled, 0);

    for page in [include_str!("../../docs/mock.md"), include_str!("../../mock-server/README.md")] {
        let (_, example) = blocks(page).find(|(language, _)| *language == "rust").unwrap();
        for part in example.split("\n\n") {
            assert!(words(include_str!("docs.rs")).contains(&words(part)), "{part}");
        }
    }
    Ok(())
}
