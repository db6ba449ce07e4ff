//! The dashboard in headless Chromium. The scenarios are in `tests/browser/`.

use drover_tests::*;

fn browse(scenario: &str, config: &str) {
    if should_skip_without(&["chromium"]) {
        return;
    }
    tool("node_modules/playwright-core");
    let drover = Drover::new(Bus::Socket, config);
    let script = format!("{}/browser/{scenario}.mjs", env!("CARGO_MANIFEST_DIR"));
    Running::start(drover.program("node").arg(script)).finish().expect(0);
}

#[test]
fn a_task_is_submitted_watched_cancelled_retried_and_found() {
    browse("tasks", "");
}

#[test]
fn commands_are_approved_on_a_phone_and_text_stays_text() {
    browse("approvals", "[exec]\nask = 'always'");
}

#[test]
fn nothing_is_approved_unseen() {
    browse("unseen", "[exec]\nask = 'always'");
}

#[test]
fn an_operator_steers_and_a_viewer_only_looks() {
    browse("operations", SHORT_GRACE);
}

#[test]
fn flows_are_drawn_and_their_questions_and_an_agents_are_answered() {
    browse("flows", &crate::agents::scripted("bot"));
}

#[test]
fn numbers_keep_every_digit_in_both_directions() {
    browse("numbers", "");
}

#[test]
fn a_step_is_retried_through_its_flow_and_a_cancel_reports_its_result() {
    browse("outcomes", &crate::agents::scripted("bot"));
}

#[test]
fn a_request_whose_reply_is_lost_takes_effect_once() {
    browse("lost_replies", "");
}

#[test]
fn an_answer_whose_reply_is_lost_is_recorded_once() {
    browse("lost_answers", "[exec]\nask = 'always'");
}

#[test]
fn filtered_lists_and_latest_failures_follow_the_ledger() {
    browse("lists", "");
}

#[test]
fn a_stopped_or_killed_gateway_is_not_shown_as_live() {
    browse("liveness", "");
}

#[test]
fn jobs_queues_and_workers_show_their_settings() {
    browse("settings", "[queues.builds]\nlimit = 2");
}
