//! `skilltest review`: a run's page on loopback, with nothing cut and with the actions of a review.

mod feedback;
mod plot;
mod previous;
mod run;
mod server;

pub(crate) use self::run::Review;
pub(crate) use self::server::ReviewServer;
