//! Lists the settings that open the sandbox, or that hand over the user's variables or files.

use std::path::{Component, Path};

use super::matrix::matrix_settings;
use super::network::NetworkAccess;
use super::table::Settings;
use super::values::SandboxMode;

/// The settings that need the user's trust, each as its key and one value.
pub(super) fn of(settings: &Settings) -> Vec<String> {
    let Settings { processes, forge, project, .. } = settings;
    let mut requests = Vec::new();
    let mut add = |key: &str, value: &str| requests.push(format!("{key}: {value}"));

    if processes.sandbox == SandboxMode::Off {
        add("sandbox", "off");
    }
    match &processes.network {
        NetworkAccess::Host => add("network", "host"),
        NetworkAccess::Proxied { named, .. } => {
            named.iter().for_each(|host| add("network", &host.to_string()))
        }
    }
    processes.sandbox_read.iter().for_each(|path| add("sandbox_read", &project.show(path)));
    processes.sandbox_write.iter().for_each(|path| add("sandbox_write", &project.show(path)));
    processes.env_passthrough.iter().for_each(|name| add("env_passthrough", name));
    // These servers are sent the user's credentials for them.
    settings.tracking.mlflow.iter().for_each(|url| add("mlflow", url));
    settings.embedding.embedding_url.iter().for_each(|url| add("embedding_url", url));

    let is_users = |path: &Path| {
        let path = dunce::canonicalize(path).unwrap_or(path.to_owned());
        let is_in_home = project.environment.home().is_some_and(|home| path.starts_with(home));
        (is_in_home && !path.starts_with(&project.root))
            || path.components().any(|part| part == Component::ParentDir)
    };
    let single = [
        ("python", &processes.python),
        ("references", &forge.references),
        ("system_prompt", &forge.system_prompt),
        ("templates", &forge.templates),
    ];
    let single = single.into_iter().filter_map(|(key, path)| Some((key, path.as_ref()?)));
    for (key, path) in single
        .chain(forge.repos.iter().map(|path| ("repos", path)))
        .filter(|(_, path)| is_users(path))
    {
        add(key, &project.show(path));
    }

    let entries = matrix_settings(settings).unwrap_or_default();
    let all = entries.iter().map(|(_, entry)| entry).chain([settings]);
    for adapter in all.filter_map(|settings| settings.agents.adapter.clone()?.load(project).ok()) {
        adapter.variables().for_each(|name| add("adapter, the variable", name));
        adapter
            .logins(&project.environment)
            .for_each(|path| add("adapter, home_files", &project.show(&path)));
        adapter.hosts().for_each(|host| add("adapter, the host", &host.to_string()));
        let words = adapter.command().iter().chain(&adapter.resume);
        let paths = words.map(|word| word.replace("{root}", &project.root.to_string_lossy()));
        paths
            .filter(|path| Path::new(path).is_absolute() && is_users(Path::new(path)))
            .for_each(|path| add("adapter, the path", &path));
    }
    requests.sort();
    requests.dedup();
    requests
}
