//! skilltest as its users meet it: the real binary, in projects made for each test.
//!
//! Ignored tests need tools that `.ci/run` installs, and it runs them all.
#![cfg(unix)]

mod support;

mod action;
mod agent_events;
mod architecture;
mod baseline;
mod blind;
mod budget;
mod builder;
mod builtin;
mod changes;
mod checks;
mod command_adapter;
mod compatibility;
mod conversations;
mod corpus;
mod dialects;
mod discovery;
mod documents;
mod drafting;
#[cfg(feature = "embed")]
mod embedding;
mod evidence;
mod fakes;
mod faults;
mod forge;
mod getting_started;
mod hosted;
mod hosted_agents;
mod installation;
mod isolation;
mod judge;
mod known_failures;
mod lint;
mod manual;
mod matrix;
mod mcp;
mod mlflow;
mod mutate;
mod omissions;
mod oracle;
mod ordinary_target;
mod outages;
mod overrulings;
mod pinned;
mod plugin_eval;
mod plugins;
mod prepared;
mod processes;
mod programs;
mod reads;
mod real_agents;
mod real_claude;
mod recordings;
mod repeats;
mod report;
mod reuse;
mod review;
mod run_folder;
mod runners;
mod sandbox;
mod scripts;
mod selection;
mod snapshots;
mod terminal;
mod trusted_judge;
mod tune;
mod user_crate;
mod user_workspace;
mod vertex;
mod walkthroughs;
mod weights;
mod whose_fault;
