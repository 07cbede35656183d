//! What skilltest itself costs, beside a peer and as suites grow. It needs Linux and GNU time.
//!
//! `cargo bench --bench speed -- [NAME]`

#[cfg(target_os = "linux")]
mod meter;
#[cfg(target_os = "linux")]
#[allow(dead_code, unused_imports, reason = "it serves the tests first")]
#[path = "../../tests/e2e/support/mod.rs"]
mod support;
#[cfg(target_os = "linux")]
mod workloads;

fn main() -> std::process::ExitCode {
    // One workload needs a test binary, and this is one when nextest's variable is set.
    if std::env::var_os("NEXTEST").is_some() {
        return skilltest::main();
    }
    #[cfg(target_os = "linux")]
    {
        let filter =
            std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
        for (name, workload) in workloads::ALL.iter().filter(|(name, _)| name.contains(&filter)) {
            println!("{name}");
            workload();
        }
    }
    std::process::ExitCode::SUCCESS
}
