//! What was typed can hold a key, so it is never repeated: not in a report, and not in an error.

use std::borrow::Cow;
use std::sync::OnceLock;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command, Parser};

use super::console;
use crate::scenario::Override;
use crate::scenario::live::Endpoint;
use crate::scenario::secret::{HIDDEN, mentions_live, reads_as_name, star_out_keys};
use crate::study::compare::sweep::Sweep;

/// These say nothing about what was run.
const LEFT_OUT: [&str; 3] = ["out", "force", "yes"];

static TO_REPEAT: OnceLock<String> = OnceLock::new();

/// Exits on bad arguments.
pub fn parse<T: Parser>() -> T {
    let mut definition = T::command();
    let given = definition.try_get_matches_from_mut(std::env::args_os());
    let given = given.unwrap_or_else(|error| refuse(&error));
    TO_REPEAT.get_or_init(|| rebuild(&definition, &given));
    T::from_arg_matches(&given).unwrap_or_else(|error| error.exit())
}

/// This process's command, rebuilt from its parsed values.
pub fn to_repeat() -> String {
    TO_REPEAT.get().cloned().unwrap_or_default()
}

/// Both clap and the parser of a value quote what they were given.
fn refuse(error: &clap::Error) -> ! {
    let sets_live = std::env::args_os().any(|word| mentions_live(&word.to_string_lossy()));
    let typed = match error.kind() {
        ErrorKind::UnknownArgument => ContextKind::InvalidArg,
        _ => ContextKind::InvalidValue,
    };
    let Some(ContextValue::String(text)) = error.get(typed) else { error.exit() };
    // Without quotes, the shell splits a `--set` into stray words.
    let is_live = sets_live && !text.is_empty() && !text.starts_with("--");
    if !is_live && reads_as_name(text) {
        error.exit();
    }
    let message = error
        .to_string()
        .replace(&format!("'{text}'"), HIDDEN)
        .replace(&format!("`{text}`"), HIDDEN);
    console::error(star_out_keys(&message).trim_start_matches("error: ").trim_end());
    std::process::exit(error.exit_code())
}

fn rebuild(definition: &Command, given: &ArgMatches) -> String {
    let Some((name, given)) = given.subcommand() else { return String::new() };
    let mut placed = Vec::new();
    for arg in definition.find_subcommand(name).into_iter().flat_map(Command::get_arguments) {
        let id = arg.get_id().as_str();
        let indices = given.try_contains_id(id).is_ok().then(|| given.indices_of(id)).flatten();
        let Some(indices) = indices.filter(|_| !LEFT_OUT.contains(&id)) else { continue };
        if given.value_source(id) == Some(ValueSource::CommandLine) {
            placed.extend(indices.zip(values(arg, given).iter().map(|value| words(arg, value))));
        }
    }
    placed.sort();
    let start = [definition.get_name(), name].map(str::to_owned);
    Vec::from_iter(start.into_iter().chain(placed.into_iter().map(|it| it.1))).join(" ")
}

fn values(arg: &Arg, given: &ArgMatches) -> Vec<String> {
    let id = arg.get_id().as_str();
    let typed = given.get_raw(id).into_iter().flatten().map(|it| it.to_string_lossy().into_owned());
    match id {
        "set" => {
            given.get_many::<Override>(id).into_iter().flatten().map(Override::to_string).collect()
        }
        "sweep" => {
            given.get_many::<Sweep>(id).into_iter().flatten().map(Sweep::to_string).collect()
        }
        "endpoint" => typed
            .map(|it| it.parse::<Endpoint>().map_or(HIDDEN.into(), |it| it.to_string()))
            .collect(),
        _ if arg.get_value_delimiter().is_some() => vec![Vec::from_iter(typed).join(",")],
        _ => typed.collect(),
    }
}

fn words(arg: &Arg, value: &str) -> String {
    // `=` and `,` are safe outside a command's first word, and quoting them would only be noise.
    let quoted = match shlex::try_quote(&value.replace(['=', ','], "_")) {
        Ok(Cow::Borrowed(_)) => value.into(),
        _ => shlex::try_quote(value).unwrap_or_default(),
    };
    match arg.get_long() {
        None => quoted.into_owned(),
        Some(flag) if !arg.get_action().takes_values() => format!("--{flag}"),
        Some(flag) if value.starts_with('-') => format!("--{flag}={quoted}"),
        Some(flag) => format!("--{flag} {quoted}"),
    }
}
