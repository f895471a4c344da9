//! The mock server's live page, which draws `/stats` as it changes.

use askama::Template;
use throttlelab_core::wire::Cause;
use throttlelab_mock::service::DeploymentSettings;

use super::chart::Ink;
use super::diagnosis::cause_label;
use super::html::BASE_STYLE;
use super::setup::describe;
use crate::run::DeploymentInfo;

#[derive(Template)]
#[template(path = "watch/watch.html")]
struct LivePage {
    /// Each with its description.
    deployments: Vec<(DeploymentInfo, String)>,
    causes: [(Cause, &'static str, Ink); Cause::ALL.len()],
    styles: [&'static str; 2],
    script: &'static str,
}

pub fn page(deployments: &[DeploymentSettings]) -> String {
    let described = deployments.iter().map(DeploymentInfo::from).map(|info| {
        let description = describe(&info);
        (info, description)
    });
    let page = LivePage {
        deployments: described.collect(),
        causes: Cause::ALL.map(|cause| (cause, cause_label(cause), Ink::cause(cause))),
        styles: [BASE_STYLE, include_str!("watch.css")],
        script: include_str!("watch.js"),
    };
    page.render().expect("writing to memory succeeds")
}
