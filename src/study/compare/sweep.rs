//! `--sweep path=a,b,c`, since the best strategy at one quota may not be the best at another.

use std::str::FromStr;

use crate::scenario::Override;

pub const MOST_POINTS: usize = 1000;

/// One setting with each of its values.
#[derive(Clone, Debug)]
pub struct Sweep(Vec<Override>);

impl FromStr for Sweep {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (path, values) = text
            .split_once('=')
            .ok_or("write it as path=a,b,c, such as deployments.main.standard.tpm=200K,300K")?;
        // A value may be a YAML map or list, with commas of its own.
        let mut depth = 0;
        let separates = |character| {
            depth += i32::from(matches!(character, '{' | '['))
                - i32::from(matches!(character, '}' | ']'));
            character == ',' && depth == 0
        };
        let mut changes: Vec<Override> = Vec::new();
        for value in values.split(separates).map(str::trim) {
            let change = Override::new(path, value)?;
            if value.is_empty() || changes.contains(&change) {
                return Err(format!(
                    "`{values}` has an empty or repeated value; list each once, without thousands separators"
                ));
            }
            changes.push(change);
        }
        Ok(Self(changes))
    }
}

/// Every combination of the sweeps' values; one empty point when there are no sweeps.
pub fn points(sweeps: &[Sweep]) -> Result<Vec<Vec<Override>>, String> {
    sweeps.iter().try_fold(vec![Vec::new()], |points, sweep| {
        if points.len() * sweep.0.len() > MOST_POINTS {
            return Err(format!(
                "--sweep makes more than {MOST_POINTS} combinations, the limit; list fewer values"
            ));
        }
        let extended = |point: &Vec<Override>| {
            Vec::from_iter(
                sweep.0.iter().map(|change| [point.clone(), vec![change.clone()]].concat()),
            )
        };
        Ok(points.iter().flat_map(extended).collect())
    })
}
