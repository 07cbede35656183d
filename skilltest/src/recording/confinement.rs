//! How an attempt was confined. A pass holds under any confinement, but a failure may be due to it.

use serde::{Deserialize, Serialize};

use crate::files::digest;
use crate::settings::{NetworkAccess, SandboxMode};
use crate::workspace::Host;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Confinement {
    sandbox: String,
    /// Whether the sandbox lacked something that another machine's may have.
    is_partial: bool,
    /// A hash of the setting `network`, unless that has its default.
    network: Option<String>,
    /// A hash of `sandbox_read` and `sandbox_write`, unless both are empty.
    paths: Option<String>,
}

impl Confinement {
    pub fn of(host: &Host) -> Self {
        let is_partial = host
            .mechanism()
            .is_ok_and(|found| found.is_some_and(|found| found.shortcomings().is_some()));
        Self {
            sandbox: host.describe_sandbox(),
            is_partial,
            network: network(host),
            paths: paths(host),
        }
    }

    /// What is otherwise now than for an attempt that had the confinement `then`, if that is known.
    /// A machine that only replays has its own paths and sandbox, so those count only if it `can_retry`.
    pub fn change(
        then: Option<&Self>,
        was_sandboxed: bool,
        host: &Host,
        can_retry: bool,
    ) -> Option<String> {
        let is_off = host.settings.sandbox == SandboxMode::Off;
        let has_improved =
            |then: &Self| then.is_partial && host.mechanism().is_ok() && !Self::of(host).is_partial;
        let what = match then {
            _ if is_off && was_sandboxed => "the setting `sandbox`",
            None if host.settings.network == NetworkAccess::PUBLIC => return None,
            _ if then.and_then(|then| then.network.clone()) != network(host) => {
                "the setting `network`"
            }
            Some(then) if can_retry && then.paths != paths(host) => {
                "`sandbox_read` or `sandbox_write`"
            }
            Some(then) if can_retry && (is_off == was_sandboxed || has_improved(then)) => {
                "the sandbox"
            }
            _ => return None,
        };
        Some(format!("it did not pass, and {what} has changed since"))
    }
}

fn network(host: &Host) -> Option<String> {
    Some(&host.settings.network)
        .filter(|access| **access != NetworkAccess::PUBLIC)
        .map(|access| digest(access.to_string()))
}

fn paths(Host { settings, project, .. }: &Host) -> Option<String> {
    let lists = [&settings.sandbox_read, &settings.sandbox_write]
        .map(|paths| Vec::from_iter(paths.iter().map(|path| project.show(path))));
    lists.iter().any(|list| !list.is_empty()).then(|| digest(json::json!(lists).to_string()))
}
