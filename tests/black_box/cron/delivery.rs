//! Events, announcements, webhooks and failure alerts.

use super::*;
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};

#[test]
fn a_system_event_wakes_its_session() {
    let drover = Drover::on_nats("");
    let waiting = drover.start(&["--json", "session", "inbox", "market-intel", "--wait"]);
    let named = add(&drover, &["--at", "1s", "--system-event", "Check the feed", "--session", "session:market-intel"]);
    assert_eq!(waiting.finish().json()["notices"][0]["text"], "Check the feed");
    assert_eq!(count(&drover, &named, "ok"), 1);

    let main = add(&drover, &["--every", "1d", "--system-event", "Renew the certificate"]);
    drover.ok(&["cron", "run", &main, "--wait"]);
    assert_eq!(each(&drover.inbox("agent:main:main"), "text"), ["Renew the certificate"]);
    drover.run(&["cron", "edit", &main, "--session", "isolated"]).expect_error(1, "needs a session");
}

#[test]
fn output_is_announced_unless_there_is_nothing_to_say() {
    let drover = Drover::on_nats("");
    let sink = drover.work().join("sent");
    drover.configure(&format!(
        "[channels.ops]\nkind = 'command'\ncommand = ['sh', '-c', 'echo \"$DROVER_NOTICE_TEXT\" >> {}']\n",
        sink.display()
    ));
    let job = add(&drover, &["--every", "1d", "--name", "check", "--channel", "ops", "--", ". ./script"]);
    for script in ["true", "echo NO_REPLY", "echo 3 disks are full", "echo oops; exit 2"] {
        drover.write("script", script);
        drover.run(&["cron", "run", &job, "--wait"]);
    }
    let delivery =
        || runs(&drover, &job).iter().map(|run| run["deliveryStatus"].as_str().unwrap().to_owned()).collect::<Vec<_>>();
    until("both to be sent", || delivery() == ["not-requested", "not-requested", "delivered", "delivered"]);
    assert_eq!(drover.read("sent"), "3 disks are full\nCron job \"check\" failed (task 4): exited with code 2\noops\n");
}

#[test]
fn a_webhook_is_signed_and_tried_again_after_its_job_is_gone() {
    let drover = Drover::on_nats("[cron]\nwebhook_secret = 'key'\n[delivery]\nretry_delay = '50ms'\n");
    let has_refused = AtomicBool::new(false);
    let hook = Webhook::start(move |_| if has_refused.swap(true, Ordering::SeqCst) { 200 } else { 500 });
    add(&drover, &["--at", "1ms", "--webhook", &hook.url(), "--", "echo hi"]);
    let task = drover.await_field("1", "deliveryStatus", "delivered");
    let [refused, Post { head, body, .. }] = hook.posts().try_into().unwrap();
    assert!(head.starts_with(&format!("POST /{} ", Webhook::URL_TOKEN)), "{head}");
    assert!(head.contains("webhook-signature: v1,"), "{head}");
    assert_holds(
        &body,
        json!({ "noticeId": refused.body["noticeId"], "text": "hi", "task": { "status": "succeeded" } }),
    );
    assert!(!task.to_string().contains(Webhook::URL_TOKEN));
}

#[test]
fn an_alert_comes_after_so_many_failures_in_a_row_and_then_cools_down() {
    let drover = Drover::on_nats("");
    let job =
        add(&drover, &["--every", "1d", "--name", "backup", "--failure-alert-after", "2", "--", "exit $(cat code)"]);
    let alerts_after = |code| {
        drover.write("code", code);
        drover.run(&["cron", "run", &job, "--wait"]);
        each(&drover.inbox("main"), "text").len()
    };
    assert_eq!(["1", "0", "1", "7", "1"].map(alerts_after), [0, 0, 0, 1, 1]);
    assert_eq!(
        each(&drover.inbox("main"), "text"),
        ["Cron job \"backup\" has failed 2 times in a row. Last error (task 4): exited with code 7"]
    );
    drover.ok(&["cron", "edit", &job, "--failure-alert-cooldown", "1ms"]);
    assert_eq!(alerts_after("1"), 2);
    assert_eq!(drover.json(&["cron", "show", &job])["state"]["consecutiveErrors"], 4);
}

#[test]
fn an_alert_does_not_wait_for_a_result_that_goes_elsewhere() {
    let drover = Drover::on_nats("");
    let sink = drover.work().join("alerted");
    drover.configure(&format!("[channels.ops]\nkind = 'command'\ncommand = ['touch', '{}']\n", sink.display()));
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", silent.local_addr().unwrap());
    add(
        &drover,
        &[
            "--at",
            "1ms",
            "--webhook",
            &url,
            "--failure-alert-after",
            "1",
            "--failure-alert-channel",
            "ops",
            "--",
            "false",
        ],
    );
    until("the alert", || sink.exists());
    assert_eq!(drover.show("1")["deliveryStatus"], "pending");
}

#[test]
fn a_one_shot_event_is_announced_as_queued_running_and_succeeded() {
    let drover = Drover::on_nats("");
    let watch = drover.start(&["tasks", "watch"]);
    until("the watch", || watch.stderr().contains("watching"));
    add(&drover, &["--at", "1ms", "--system-event", "hi"]);
    until("the end", || watch.stdout().contains("succeeded"));
    assert_eq!(watch.stdout().lines().count(), 3, "{}", watch.stdout());
}
