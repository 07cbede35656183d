//! No process outlives its attempt, however that ends.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

use crate::support::{Project, files, wait_until};

/// Starts a child, and where we can follow it an orphan in a session of its own. All ignore SIGTERM.
pub const BREED: &str = r#"trap '' TERM; init
sleep 600 &
[ -d /proc/self ] && (setsid sleep 600 >/dev/null 2>&1 &)
touch "$outside/started"
"#;

#[track_caller]
pub fn assert_all_end(project: &Project) {
    assert!(project.outside.join("started").exists());
    // In its sandbox a process may have another id, so we know it by its home.
    let home = format!("HOME={}/tmp/", project.outside.display());
    let all = || Command::new("ps").arg("axeww").output().unwrap().stdout;
    wait_until("the agent's processes have ended", || {
        !String::from_utf8_lossy(&all()).contains(&home)
    });
    wait_until("the workspace is removed", || files(&project.outside.join("tmp")).is_empty());
}

fn project(then: &str) -> Project {
    Project::new().case(json!([{"type": "max_turns", "value": 9}])).agent(&format!("{BREED}{then}"))
}

#[test]
fn after_a_timeout() {
    let project = project("wait");
    project.skilltest("run --timeout 1").exits(3).says("timed out");
    assert_all_end(&project);
}

#[test]
fn after_a_normal_exit() {
    for project in [project("finish done"), project("finish done").without_bubblewrap()] {
        project.run().exits(0);
        assert_all_end(&project);
    }
}

#[test]
fn after_the_load_that_a_trigger_waits_for() {
    let project = project("load greeter; wait").triggers(&[("hello", true)]);
    project.skilltest("run --mode trigger --runs 1").exits(0);
    assert_all_end(&project);
}

#[test]
fn after_ctrl_c_or_a_kill() {
    for signal in [Signal::INT, Signal::KILL] {
        let project = project("wait");
        let mut run = project
            .skilltest_command("run")
            .process_group(0)
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        wait_until("the agent has started", || project.outside.join("started").exists());
        kill_process_group(Pid::from_child(&run), signal).unwrap();
        // A shell that runs these tests in the background has them ignore SIGINT.
        if signal == Signal::INT {
            std::thread::sleep(std::time::Duration::from_millis(200));
            run.kill().unwrap();
        }
        assert!(!run.wait().unwrap().success());
        assert_all_end(&project);
    }
}
