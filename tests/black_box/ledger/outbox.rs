//! Direct delivery through outages and restarts.

use super::audit::apply_remedy;
use drover_tests::*;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

fn notice_ids(hook: &Webhook) -> BTreeSet<String> {
    hook.posts().iter().map(|post| text(&post.body["noticeId"])).collect()
}

#[test]
fn a_webhook_that_always_fails_ends_in_the_inbox_with_one_finding() {
    let hook = Webhook::start(|_| 500);
    let drover = local(&hook.config("attempts = 3\nretry_delay = '200ms'"));
    let id = drover.submit(&["--session", "s", "--channel", "ops"], "true");
    assert_holds(&drover.await_field(&id, "deliveryStatus", "failed"), json!({ "status": "succeeded", "error": null }));
    let posts = hook.posts();
    let pauses: Vec<_> = posts.windows(2).map(|pair| (pair[1].at - pair[0].at).as_millis()).collect();
    assert!(matches!(pauses[..], [(175..), (355..)]), "{pauses:?}");
    assert_eq!(notice_ids(&hook).len(), 1);

    let found = drover.findings();
    assert_holds(&found, json!([{ "code": "delivery_failed", "severity": "warn", "token": id }]));
    assert!(text(&found[0]["detail"]).contains("500"), "{found}");
    apply_remedy(&drover, &found[0]);
    assert_eq!(drover.findings(), json!([]));
    assert_eq!(each(&drover.inbox("s"), "taskId"), [id]);
}

#[test]
fn a_redelivered_notice_keeps_its_id_and_leaves_the_inbox() {
    let (hook, is_up) = Webhook::down();
    let drover = local(&hook.config("attempts = 1"));
    let id = drover.submit(&["--channel", "ops"], "true");
    drover.await_findings(1);
    drover.ok(&["tasks", "dismiss", &id]);
    drover.ok(&["tasks", "redeliver", &id]);
    drover.await_findings(1);

    is_up.store(true, SeqCst);
    drover.ok(&["tasks", "redeliver", &id]);
    assert_holds(&drover.await_field(&id, "deliveryStatus", "delivered"), json!({ "deliveryError": null }));
    assert_eq!((hook.posts().len(), notice_ids(&hook).len()), (3, 1));
    assert_eq!((drover.inbox("main"), drover.findings()), (json!([]), json!([])));
    drover.run(&["tasks", "redeliver", &id]).expect_error(1, "no undelivered notice");
}

#[test]
fn the_outbox_outlives_its_gateway() {
    let (hook, is_up) = Webhook::down();
    let mut cluster = Cluster::start(&hook.config("attempts = 100\nretry_delay = '50ms'"));
    let id = cluster.done(json!({ "channel": "ops" }));
    until("a first try", || !hook.posts().is_empty());
    cluster.kill_and_restart_gateway();
    is_up.store(true, SeqCst);
    cluster.drover.await_field(&id, "deliveryStatus", "delivered");
    assert_eq!(notice_ids(&hook).len(), 1);
    assert_holds(&hook.accepted(), json!([{ "task": { "taskId": id, "status": "succeeded" } }]));
}

#[test]
fn a_hundred_notices_through_a_flapping_channel_each_take_one_path() {
    let requests = AtomicUsize::new(0);
    let hook = Webhook::start(move |body| {
        let is_doomed = text(&body["task"]["taskId"]).ends_with('0');
        if (requests.fetch_add(1, SeqCst) / 7).is_multiple_of(2) || is_doomed { 503 } else { 200 }
    });
    let drover = local(&hook.config("attempts = 3\nretry_delay = '10ms'"));
    drover.run_with_stdin(&["submit", "--channel", "ops", "--wait", "--batch", "-"], "true\n".repeat(100)).expect(0);
    until("every delivery to end", || drover.tasks().iter().all(|task| task["deliveryStatus"] != "pending"));

    assert_eq!(notice_ids(&hook).len(), 100);
    let mut told = each(&drover.inbox("main"), "taskId");
    assert!((10..100).contains(&told.len()), "both paths were taken: {told:?}");
    told.extend(hook.accepted().as_array().unwrap().iter().map(|body| text(&body["task"]["taskId"])));
    assert_eq!((told.len(), told.iter().collect::<BTreeSet<_>>().len()), (100, 100));
}

#[test]
fn a_slow_target_delays_no_other() {
    let (entered, released) = (Arc::new(OnceLock::new()), Arc::new(OnceLock::new()));
    let (enter, release) = (entered.clone(), released.clone());
    let hook = Webhook::start(move |body| {
        if body["to"] == "slow" {
            enter.get_or_init(|| ());
            until("the test to let it answer", || release.get().is_some());
        }
        200
    });
    let mut cluster = Cluster::start(&hook.config("attempts = 1"));
    let slow = cluster.done(json!({ "channel": "ops", "to": "slow" }));
    until("the slow send", || entered.get().is_some());
    let quick = cluster.done(json!({ "channel": "ops", "to": "quick" }));
    cluster.drover.await_field(&quick, "deliveryStatus", "delivered");
    assert_holds(&cluster.drover.show(&slow), json!({ "deliveryStatus": "pending" }));
    released.get_or_init(|| ());
    cluster.drover.await_field(&slow, "deliveryStatus", "delivered");
}

#[test]
fn a_command_channel_gets_task_text_as_text() {
    let drover = local("");
    let (out, label) = (drover.work().join("told"), "$(echo alive) `id`");
    let command = json!(["sh", "-c", "printf %s \"$DROVER_NOTICE_TEXT\" > \"$0\"", out]);
    drover.configure(&format!("[channels.local]\nkind = 'command'\ncommand = {command}\n"));
    let id = drover.submit(&["--channel", "local", "--label", label], "true");
    drover.await_field(&id, "deliveryStatus", "delivered");
    assert_eq!(drover.read("told"), format!("Background task done: {label} (task 1)."));
}

#[test]
fn no_token_reaches_a_record_a_log_or_a_task() {
    let hook = Webhook::start(|_| 500);
    let drover = local(&hook.config("attempts = 1"));
    let id = drover.submit(&["--channel", "ops"], "env");
    drover.await_field(&id, "deliveryStatus", "failed");
    assert!(drover.ok(&["tasks", "logs", &id]).contains("DROVER_TASK_ID"));
    let [token, secret] = [Webhook::URL_TOKEN, Webhook::SECRET];
    let search = format!("cd \"$DROVER_STATE_DIR\" && grep -rl -D skip -e {token} -e {secret} .");
    assert_eq!(drover.shell(&search).stdout, "./config.toml\n");
}
