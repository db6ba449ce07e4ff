//! Sessions whose caller, gateway and worker each have a state directory of their own, as on three hosts.

use super::calls::Calls;
use drover_tests::{Drover, NatsServer};

#[test]
fn a_session_is_started_from_one_host_and_carried_on_from_another() {
    let server = NatsServer::start("");
    let [hub, farm, laptop] = [(); 3].map(|()| Drover::using(&server.url(), ""));
    let _roles = (hub.start_gateway(), farm.start_worker(&[]));
    let id = hub.background(&["--pty", "--scratch"], "echo ready; cat");
    laptop.await_screen(&id, "ready");
    laptop.type_line(&id, "hello");
    assert_eq!(laptop.await_screen(&id, "hello\nhello"), "ready\nhello\nhello");
    laptop.ok(&["process", "kill", &id]);
    assert_eq!(hub.show(&id)["status"], "cancelled");
}

#[test]
fn the_policy_is_the_workers_own() {
    let server = NatsServer::start("");
    let (hub, farm) = (Drover::using(&server.url(), ""), Drover::using(&server.url(), "[exec]\nsecurity = 'deny'"));
    let _roles = (hub.start_gateway(), hub.start_worker(&["--queue", "a"]), farm.start_worker(&["--queue", "b"]));
    assert_eq!(hub.ok(&["run", "--queue", "a", "--", "echo ran"]), "ran");
    hub.run(&["run", "--queue", "b", "--", "echo ran"]).expect_error(126, "\"deny\"");
}
