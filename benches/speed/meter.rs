//! Measures a command, with all the processes that it starts.

use std::process::Command;
use std::time::Instant;

use rustix::process::{WaitOptions, getpid, set_child_subreaper, wait};

use crate::support::{Output, Project};

#[derive(Clone, Copy)]
pub struct Reading {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// Of the largest process.
    pub peak_mib: f64,
}

/// `command` must succeed and say `expected`, so that no failure is timed as a result.
pub fn measure(project: &Project, command: &Command, expected: &str) -> Reading {
    let peak = project.outside.join("peak");
    let mut timed = project.command("/usr/bin/time", "-f %M -o");
    timed.arg(&peak).arg(command.get_program()).args(command.get_args());
    // Orphans become ours, so that their time counts too.
    set_child_subreaper(Some(getpid())).unwrap();
    let (cpu, started) = (children_cpu_seconds(), Instant::now());
    let output = Output::of(&mut timed);
    let seconds = started.elapsed().as_secs_f64();
    while wait(WaitOptions::empty()).is_ok() {}
    output.exits(0).says(expected);
    let peak_kib: f64 = std::fs::read_to_string(peak).unwrap().trim().parse().unwrap();
    Reading { seconds, cpu_seconds: children_cpu_seconds() - cpu, peak_mib: peak_kib / 1024.0 }
}

/// Takes turns, so that a slow spell of the machine hits all alike. Each figure is a median.
pub fn medians<const N: usize>(
    rounds: usize,
    mut round: impl FnMut() -> [Reading; N],
) -> [Reading; N] {
    let all: Vec<[Reading; N]> = (0..rounds).map(|_| round()).collect();
    std::array::from_fn(|which| {
        let median = |figure: fn(&Reading) -> f64| {
            let mut values: Vec<f64> =
                all.iter().map(|readings| figure(&readings[which])).collect();
            values.sort_by(f64::total_cmp);
            values[rounds / 2]
        };
        Reading {
            seconds: median(|r| r.seconds),
            cpu_seconds: median(|r| r.cpu_seconds),
            peak_mib: median(|r| r.peak_mib),
        }
    })
}

fn children_cpu_seconds() -> f64 {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(13).take(2);
    ticks.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>()
        / rustix::param::clock_ticks_per_second() as f64
}
