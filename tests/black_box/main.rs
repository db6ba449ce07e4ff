//! Black-box tests of the built binary, by capability.

mod agents;
mod cron;
mod flows;
mod hosts;
mod keeping;
mod ledger;
mod main_job;
mod openclaw;
mod process;
mod truth;
mod web;
