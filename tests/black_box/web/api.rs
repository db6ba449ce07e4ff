//! Turning HTTP on and off, and calling operations through it.

use super::{lone_gateway, submit};
use drover_tests::*;
use std::io::Write;
use std::net::{TcpListener, TcpStream};

on_both_buses!(a_task_is_submitted_awaited_and_read);

fn a_task_is_submitted_awaited_and_read(bus: Bus) {
    let drover = Drover::new(bus, "");
    let web = Web::open(&drover, &[]);
    let id = submit(&web, "echo hi; exit 3");
    let waited = web.call("task.wait", json!({ "lookups": [id], "holdMs": 60_000 }));
    assert_eq!(waited["tasks"][0]["exitCode"], 3);
    assert_eq!(web.call("task.read", json!({ "lookup": id }))["chunk"]["data"], "aGkK");
    assert_eq!(web.call("task.show", json!({ "lookup": id })), drover.show(&id));
}

#[test]
fn the_first_example_of_the_manual_works_as_written() {
    let drover = Drover::new(Bus::Socket, "");
    let example = include_str!("../../../docs/http.md").split("```").nth(1).unwrap().strip_prefix("sh").unwrap();
    let printed = drover.shell(example).expect(0);
    assert!(printed.lines().any(|line| line == "hello from /"), "{printed}");
    assert!(!printed.contains("\"error\""), "{printed}");
}

fn start_without_http(drover: &Drover) -> Running {
    let gateway = drover.start_gateway();
    until("the end of the start", || gateway.stderr().contains("the gateway is serving"));
    assert!(!gateway.stderr().contains("HTTP"));
    gateway
}

#[test]
fn http_is_off_until_asked_for_and_then_outlasts_a_restart() {
    let drover = Drover::new(Bus::Socket, "");
    let gateway = start_without_http(&drover);
    let web = Web::open(&drover, &[]);
    assert!(web.address.starts_with("127.0.0.1:"));
    assert_eq!(web.call("gateway.ping", json!({}))["pid"], gateway.pid());
    assert_eq!(Web::open(&drover, &[]).link(), web.link());

    drop(gateway);
    let gateway = drover.start_gateway();
    assert_eq!(web.call("gateway.ping", json!({}))["pid"], gateway.pid());

    let mut stream = web.get("/api/events");
    assert_eq!(drover.ok(&["ui", "--off"]), "HTTP is off.");
    while stream.next_event().is_some() {}
    until("the port to close", || TcpStream::connect(&web.address).is_err());
    drop(gateway);
    let _gateway = start_without_http(&drover);
    assert_ne!(Web::open(&drover, &[]).token, web.token);
}

#[test]
fn a_configured_port_that_is_taken_stops_no_task() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let drover = Drover::new(Bus::Socket, &format!("[http]\nlisten = '{address}'"));
    assert_eq!(drover.ok(&["run", "--", "echo ran"]), "ran");
    drover.run(&["ui"]).expect_error(1, &format!("cannot serve HTTP on {address}"));
    drover.run(&["ui", "--off"]).expect_error(1, "change it there");
}

#[test]
fn the_configuration_turns_it_on() {
    let drover = Drover::new(Bus::Socket, "[http]\nlisten = '127.0.0.1:0'");
    let gateway = drover.start_gateway();
    let address =
        eventually("the address", || Some(gateway.stderr().split_once("HTTP is served on ")?.1.lines().next()?.into()));
    let web = Web { address, token: String::new() };
    assert_eq!(web.get("/healthz").text(200), "ok\n");
    assert_eq!(Web::open(&drover, &[]).address, web.address);
}

#[test]
fn connections_past_the_limit_are_refused_and_hold_up_no_task() {
    let (drover, _gateway, web) = lone_gateway("");
    let streams: Vec<_> = (0..256).map(|_| web.get("/api/events?brief=true")).collect();
    assert!(streams.iter().all(|stream| stream.status == 200));
    let refusal = std::io::read_to_string(TcpStream::connect(&web.address).unwrap()).unwrap();
    assert!(refusal.starts_with("HTTP/1.1 503") && refusal.contains("too many"), "{refusal}");
    assert_eq!(drover.submit(&[], "true"), "1");
    drop(streams);
    let has_room = |mut stream: TcpStream| {
        stream.write_all(b"GET /healthz HTTP/1.0\r\nHost: localhost\r\n\r\n").is_ok()
            && std::io::read_to_string(stream).is_ok_and(|reply| reply.ends_with("ok\n"))
    };
    until("room", || has_room(TcpStream::connect(&web.address).unwrap()));
}

#[test]
fn bad_requests_are_told_why() {
    let (_drover, _gateway, web) = lone_gateway("[http]\nmax_body = '4KiB'");
    let post = |body: &str| web.send("POST /api/task.list", &[], body);
    post("{\"limit\":").expect_error(400, "not JSON");
    post("[]").expect_error(400, "JSON object");
    post("{},\"fromTask\":\"1\"").expect_error(400, "not JSON");
    post("{\"limt\":1}").expect_error(400, "limt");
    post(&" ".repeat(4097)).expect_error(413, "max_body");
    web.send("POST /api/task.list", &[("Content-Length", "999999999999")], "").expect_error(413, "max_body");
    for body in ["", "\u{feff}{\r\n}\r\n", &" ".repeat(4096)] {
        assert_eq!(post(body).json(200), json!({ "tasks": [] }));
    }
    web.post("task.show", json!({ "lookup": "7" })).expect_error(404, "no task");
    web.post("task.lst", json!({})).expect_error(404, "/api/task.list");
    web.get("/api/task.list").expect_error(405, "GET");
    web.post("task.activity", json!({ "steps": 0 })).expect_error(400, "from 1 to 1440");
    for list in ["task.list", "flow.list"] {
        web.post(list, json!({ "limit": 0 })).expect_error(400, "at least 1");
    }
    for (workdir, cause) in
        [("~/x", "is not absolute"), ("rel", "is not absolute"), ("", "is empty"), ("/tmp ", "white space")]
    {
        let request = json!({ "tasks": [{ "command": "true" }], "options": { "workdir": workdir } });
        web.post("task.submit", request).expect_error(400, cause);
    }
}

#[test]
fn a_link_is_not_made_with_another_deployments_token() {
    let (here, there) = (Drover::on_nats(""), Drover::on_nats(""));
    here.ok(&["up", "--detach"]);
    there.ok(&["up", "--detach"]);
    let url = there.json(&["token", "create", "admin", "--role", "operator"])["url"].take();
    here.run(&["ui", "--nats", url.as_str().unwrap()]).expect_error(1, "on the gateway's host");
}
