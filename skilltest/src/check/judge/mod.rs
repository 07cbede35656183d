//! The judge: a model that grades prose checks, through its API or through the agent.

mod answer;
mod blind;
mod calibration;
mod connection;
mod grading;
mod material;
mod non_text_file;
mod parts;
mod question;

pub(crate) use self::blind::prefer;
pub(crate) use self::calibration::{Calibration, LabelledCheck};
pub(crate) use self::connection::{Judge, JudgeRequest};
pub(crate) use self::grading::judge_claims;
pub(crate) use self::question::{Briefing, Question};
