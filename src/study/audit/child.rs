//! Starts the audited program so that it can reach only the mock, and leaves nothing running.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::{env, io};

use tokio::process::{Child, Command};

/// The mock takes any key.
const DUMMY_KEY: &str = "throttlelab-dummy-key";
/// The first version that has every API.
const API_VERSION: &str = "2025-03-01-preview";
/// Words in the name of a variable that may lead to a real service.
const LEADS: [&str; 9] =
    ["KEY", "TOKEN", "SECRET", "URL", "BASE", "ENDPOINT", "HOST", "PROXY", "HEADERS"];

/// How the program's environment differs from ours.
#[derive(Debug)]
pub struct Environment {
    pub set: Vec<Variable>,
    pub removed: Vec<String>,
}

#[derive(Debug)]
pub struct Variable {
    pub name: String,
    value: String,
    is_public: bool,
}

impl Variable {
    /// The value, unless it may be a secret of the user's.
    pub fn shown(&self) -> &str {
        if self.is_public { &self.value } else { "(not shown)" }
    }
}

impl Environment {
    /// In the values of `extra`, `{url}`, `{url2}`, `{key}` and `{cert}` stand for the mock's own.
    pub fn new(
        url: &str,
        certificate: Option<&Path>,
        extra: &[(String, String)],
        is_for_plain_client: bool,
    ) -> Self {
        let certificate = certificate.map(|path| path.display().to_string());
        let mut own = vec![("AZURE_OPENAI_ENDPOINT", url), ("AZURE_OPENAI_API_KEY", DUMMY_KEY)];
        // LiteLLM has names of its own.
        own.extend([("AZURE_API_BASE", url), ("AZURE_API_KEY", DUMMY_KEY)]);
        let unset = ["OPENAI_API_VERSION", "AZURE_API_VERSION"]
            .into_iter()
            .filter(|name| env::var_os(name).is_none());
        own.extend(unset.map(|name| (name, API_VERSION)));
        let base_url = format!("{url}/openai/v1/");
        if is_for_plain_client {
            own.extend([("OPENAI_BASE_URL", &*base_url), ("OPENAI_API_KEY", DUMMY_KEY)]);
        }
        if let Some(path) = &certificate {
            own.extend(
                ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"]
                    .map(|name| (name, &**path)),
            );
        }
        let bypass = bypass_for_loopback();
        if let Some(hosts) = &bypass {
            own.extend([("NO_PROXY", &**hosts), ("no_proxy", hosts)]);
        }
        own.retain(|(name, _)| extra.iter().all(|(given, _)| given != name));
        let own = own.into_iter().map(|(name, value)| Variable {
            name: name.to_owned(),
            value: value.to_owned(),
            is_public: true,
        });
        let extra = extra.iter().map(|(name, value)| Variable {
            name: name.clone(),
            is_public: matches!(&**value, "{url}" | "{url2}" | "{key}" | "{cert}")
                || value.starts_with("{url}/") && !value.contains(['?', ';']),
            value: value
                .replace("{url}", url)
                // Another name for the same server, which a call's `Host` tells apart.
                .replace("{url2}", &url.replace("127.0.0.1", "localhost"))
                .replace("{key}", DUMMY_KEY)
                .replace("{cert}", certificate.as_deref().unwrap_or_default()),
        });
        let set: Vec<Variable> = own.chain(extra).collect();
        let inherited = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let removed = inherited
            .filter(|name| may_lead_elsewhere(name) && set.iter().all(|ours| ours.name != *name));
        Self { removed: removed.collect(), set }
    }
}

/// Where a proxy is set, the hosts that must not go through it.
fn bypass_for_loopback() -> Option<String> {
    let either_case = |name: &str| env::var(name).or_else(|_| env::var(name.to_uppercase())).ok();
    ["http_proxy", "https_proxy", "all_proxy"].into_iter().find_map(either_case)?;
    Some(match either_case("no_proxy") {
        Some(hosts) if hosts == "*" => return None,
        Some(hosts) if !hosts.is_empty() => format!("{hosts},127.0.0.1,localhost"),
        _ => "127.0.0.1,localhost".to_owned(),
    })
}

fn may_lead_elsewhere(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    // LiteLLM reads `AZURE_API_KEY` and `AZURE_API_BASE`.
    let is_for_openai = name.contains("OPENAI") || name.starts_with("AZURE_API_");
    let mut words = name.split(|c: char| !c.is_ascii_alphabetic());
    is_for_openai && words.any(|word| LEADS.iter().any(|lead| word.ends_with(lead)))
}

/// Dropping it stops the program and whatever that started.
pub struct Program {
    pub process: Child,
    id: Option<u32>,
}

impl Program {
    /// Output that is shown goes to stderr, which keeps stdout for the result.
    pub fn start(
        command: &[OsString],
        environment: &Environment,
        shows_output: bool,
    ) -> io::Result<Self> {
        let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut command = Command::new(program);
        let output = || if shows_output { io::stderr().into() } else { Stdio::null() };
        command
            .args(arguments)
            .stdin(Stdio::null())
            .stdout(output())
            .stderr(output())
            .kill_on_drop(true);
        for name in &environment.removed {
            command.env_remove(name);
        }
        command.envs(environment.set.iter().map(|variable| (&variable.name, &variable.value)));
        #[cfg(unix)]
        command.process_group(0);
        let process = command.spawn()?;
        Ok(Self { id: process.id(), process })
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // The standard library can end a process but not its descendants.
        let (tool, arguments, id) = match cfg!(windows) {
            true => ("taskkill", &["/T", "/F", "/PID"][..], self.process.id()),
            false => ("sh", &["-c", r#"kill -s KILL -- "-$0""#][..], self.id),
        };
        if let Some(id) = id {
            _ = std::process::Command::new(tool).args(arguments).arg(id.to_string()).output();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_and_urls_are_removed_and_other_settings_stay() {
        for name in [
            "OPENAI_API_KEY",
            "OPENAI_BASE_URL",
            "OPENAI_API_BASE",
            "AZURE_OPENAI_AD_TOKEN",
            "AzureOpenAI__ApiKey",
            "AZURE_API_BASE",
        ] {
            assert!(may_lead_elsewhere(name), "{name}");
        }
        for name in
            ["OPENAI_API_VERSION", "OPENAI_MAX_TOKENS", "AZURE_OPENAI_DEPLOYMENT", "DATABASE_URL"]
        {
            assert!(!may_lead_elsewhere(name), "{name}");
        }
    }
}
